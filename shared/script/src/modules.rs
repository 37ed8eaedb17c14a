//! Imports. They are served from memory, so nothing that a rollout writes can become its code.

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Error, Module, Result};

use crate::Modules;

pub struct RelativePaths;

impl Resolver for RelativePaths {
    fn resolve<'js>(
        &mut self,
        _: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let why = "only the harness's own files can be imported, as in './lib/name.js'";
        join(base, name).ok_or_else(|| Error::new_resolving_message(base, name, why))
    }
}

fn join(importer: &str, name: &str) -> Option<String> {
    let mut path: Vec<_> = importer.split('/').collect();
    path.pop();
    for part in name.split('/') {
        match part {
            "." => {}
            ".." => _ = path.pop()?,
            part => path.push(part),
        }
    }
    name.starts_with('.').then(|| path.join("/"))
}

pub struct Sources(pub Modules);

impl Loader for Sources {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        let missing = || Error::new_loading_message(name, "the harness has no such .js file");
        Module::declare(ctx.clone(), name, self.0.get(name).ok_or_else(missing)?.as_str())
    }
}
