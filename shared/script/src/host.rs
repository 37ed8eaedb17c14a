//! The child: QuickJS, with the agent's folder and two pipes as its whole world.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use rquickjs::{CatchResultExt, Context, Ctx, Exception, Function, Module, Object, Runtime};

use crate::modules::{RelativePaths, Sources};

/// Past these, a script gets an error that names its line. The sandbox's limits are the hard ones.
const MOST_MEMORY_BYTES: usize = 256 << 20;
const MOST_STACK_BYTES: usize = 2 << 20;

/// The child's whole life.
pub fn host() -> ExitCode {
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> Result<(), Box<dyn Error>> {
    let mut lines = io::stdin().lines();
    let modules = serde_json::from_str(&lines.next().ok_or("no modules were sent")??)?;
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MOST_MEMORY_BYTES);
    runtime.set_max_stack_size(MOST_STACK_BYTES);
    runtime.set_loader(RelativePaths, Sources(modules));
    Context::full(&runtime)?.with(|ctx| {
        let served = take_orders(&ctx, lines.map_while(Result::ok));
        served.catch(&ctx).map_err(|error| error.to_string().into())
    })
}

fn take_orders(ctx: &Ctx<'_>, orders: impl Iterator<Item = String>) -> rquickjs::Result<()> {
    let prelude = Module::declare(ctx.clone(), "<prelude>", include_str!("prelude.js"))?;
    let (prelude, evaluated) = prelude.eval()?;
    evaluated.finish::<()>()?;
    let files: Object = prelude.get("files")?;
    files.set("read", Function::new(ctx.clone(), read_file)?)?;
    files.set("write", Function::new(ctx.clone(), write_file)?)?;
    let (obey, report): (Function, Function) = (prelude.get("obey")?, prelude.get("report")?);
    for order in orders {
        obey.call::<_, ()>((order,))?;
        // Running out of memory can fail a job in a way that no `catch` sees.
        let mut failures = Vec::new();
        while let Err(failure) = ctx.drain_jobs() {
            failures.push(failure.into_value(ctx)?);
        }
        println!("{}", report.call::<_, String>((failures,))?);
    }
    Ok(())
}

/// Files are opened on this side so that the sandbox, and no check of ours, judges each path.
fn read_file(ctx: Ctx<'_>, path: String) -> rquickjs::Result<String> {
    fs::read_to_string(&path)
        .map_err(|error| Exception::throw_message(&ctx, &format!("cannot read {path}: {error}")))
}

fn write_file(ctx: Ctx<'_>, path: String, text: String) -> rquickjs::Result<()> {
    let folder = Path::new(&path).parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(&path, text))
        .map_err(|error| Exception::throw_message(&ctx, &format!("cannot write {path}: {error}")))
}
