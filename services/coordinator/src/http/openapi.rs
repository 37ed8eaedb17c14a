//! Routes that describe themselves. The OpenAPI document is read off each handler's types, so it
//! cannot fall behind them.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, get, on};
use axum::{Json, Router};
use evolve_domain::Problem;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::Site;
use super::replies::{Download, Reply};

const ABOUT: &str = "Runs, and the views of them that the dashboard and the reports show. A list \
    comes in pages: pass its `next` as `cursor` until that is null. A server with no token listens \
    on loopback, and asks for none.";

const REFUSALS: [(&str, &str); 9] = [
    ("400", "The path, the query or the body is malformed"),
    ("401", "The token is missing or wrong"),
    ("403", "The request comes from another site's page"),
    ("404", "There is no such thing, or it is sealed until the verdict"),
    ("409", "It cannot be done to the run as that stands"),
    ("413", "The body is too large"),
    ("415", "The body is not marked as JSON"),
    ("422", "The body is not of this shape, or its run could not end in a sound verdict"),
    ("500", "The database failed"),
];
/// How many of those can befall a request that only reads.
const REFUSALS_OF_A_READ: usize = 4;

pub struct Api {
    router: Router<Arc<Site>>,
    paths: Value,
    schemas: SchemaGenerator,
}

/// One operation, while its handler's types describe it.
pub struct Operation<'a> {
    json: Value,
    schemas: &'a mut SchemaGenerator,
}

/// A handler's argument or result.
pub trait Described {
    fn describe(_: &mut Operation) {}
}

pub trait DescribedHandler<Arguments> {
    fn describe(operation: &mut Operation);
}

impl Api {
    pub fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// The handler's name is the operation's id. The list of runs, which comes first, links to
    /// each operation that needs nothing but a run.
    pub fn route<H, T: 'static, Arguments>(
        mut self,
        (method, path): (Method, &str),
        handler: H,
        summary: &str,
    ) -> Self
    where
        H: Handler<T, Arc<Site>> + DescribedHandler<Arguments>,
    {
        let id = std::any::type_name::<H>().rsplit("::").next();
        let json = json!({ "operationId": id, "summary": summary, "parameters": [] });
        let mut operation = Operation { json, schemas: &mut self.schemas };
        H::describe(&mut operation);
        for (at, (status, meaning)) in REFUSALS.into_iter().enumerate() {
            if method != Method::GET || at < REFUSALS_OF_A_READ || status == "500" {
                let content = operation.json_of::<Problem>();
                operation.json["responses"][status] =
                    json!({ "description": meaning, "content": content });
            }
        }
        if path.strip_prefix("/v1/runs/{run}").is_some_and(|rest| !rest.contains('{')) {
            let link = json!({ "operationId": id, "parameters": { "run": "$response.body#/items/0/run" } });
            let list = &mut self.paths["/v1/runs"]["get"]["responses"]["200"];
            list["links"][id.unwrap_or_default()] = link;
        }
        self.paths[path][method.as_str().to_lowercase()] = operation.json;
        let method = MethodFilter::try_from(method).expect("axum knows our methods");
        Self { router: self.router.route(path, on(method, handler)), ..self }
    }

    pub fn document(&self, has_token: bool) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": { "title": "harness-evolve", "version": env!("CARGO_PKG_VERSION"), "description": ABOUT },
            "security": Vec::from_iter(has_token.then(|| json!({ "token": [] }))),
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.definitions(),
            },
        })
    }

    /// The routes, and one for their document.
    pub fn finish(self, has_token: bool) -> Router<Arc<Site>> {
        let document = Json(self.document(has_token));
        self.router.route("/v1/openapi.json", get(async move || document))
    }
}

impl Operation<'_> {
    /// Each field of `T` is a parameter.
    pub fn takes<T: JsonSchema>(&mut self, place: &str) {
        let inline = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
        let fields = inline.into_generator().into_root_schema_for::<T>().to_value();
        for (name, schema) in fields["properties"].as_object().into_iter().flatten() {
            let required =
                fields["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            let parameter = json!({
                "name": name, "in": place, "required": required, "schema": never_null(schema),
            });
            self.json["parameters"].as_array_mut().expect("it is a list").push(parameter);
        }
    }

    /// `content` is by media type.
    pub fn gives(&mut self, meaning: &str, content: Value) {
        self.json["responses"]["200"] = json!({ "description": meaning, "content": content });
    }

    pub fn schema_of<T: JsonSchema>(&mut self) -> Value {
        self.schemas.subschema_for::<T>().to_value()
    }

    fn json_of<T: JsonSchema>(&mut self) -> Value {
        json!({ "application/json": { "schema": self.schema_of::<T>() } })
    }
}

/// A parameter that has no value is left out.
fn never_null(schema: &Value) -> Map<String, Value> {
    let mut schema = schema.as_object().cloned().unwrap_or_default();
    for list in schema.values_mut().filter_map(Value::as_array_mut) {
        list.retain(|item| !item.is_null() && item != "null" && item["type"] != "null");
    }
    schema
}

impl<S> Described for State<S> {}

impl<T: JsonSchema> Described for Path<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>("path");
    }
}

impl<T: JsonSchema> Described for Query<T> {
    fn describe(operation: &mut Operation) {
        operation.takes::<T>("query");
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(operation: &mut Operation) {
        let content = operation.json_of::<T>();
        operation.json["requestBody"] = json!({ "required": true, "content": content });
    }
}

impl<T: JsonSchema> Described for Reply<Json<T>> {
    fn describe(operation: &mut Operation) {
        let content = operation.json_of::<T>();
        operation.gives("The result", content);
    }
}

impl Described for Reply<Download> {
    fn describe(operation: &mut Operation) {
        operation.gives("A file to save", json!({ "application/octet-stream": {} }));
    }
}

macro_rules! described_handlers {
    ($(($($argument:ident),*))*) => {$(
        impl<H, F, $($argument: Described),*> DescribedHandler<($($argument,)*)> for H
        where
            H: FnOnce($($argument),*) -> F,
            F: Future<Output: Described>,
        {
            fn describe(operation: &mut Operation) {
                $($argument::describe(operation);)*
                F::Output::describe(operation);
            }
        }
    )*};
}

described_handlers!((A)(A, B)(A, B, C)(A, B, C, D));
