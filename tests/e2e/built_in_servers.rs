//! The built-in agent with MCP servers.
#![cfg(target_os = "linux")]

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::built_in::caller;
use crate::support::model::Mock;
use crate::support::project::{Process, Project};
use crate::support::{assert_has, python, wait_until, world};

/// It knows only the handshake.
const SERVER: &str = r#"
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
    "tools/list": {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ["look", "secret"]]},
    "tools/call": {"content": [{"type": "text", "text": sys.argv[1]}, {"type": "image", "mimeType": "image/png", "data": "AAAA"}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        known = request["method"] in results
        body = {"result": results[request["method"]]} if known else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)
"#;

fn with_server(model: &Mock, server: Value) -> Project {
    let project = world::bare_project(model);
    project.write("harness/.mcp.json", json!({"mcpServers": {"one": server}}).to_string());
    project
}

#[test]
fn a_servers_text_and_images_reach_the_model_but_not_its_secrets_or_hidden_tools() {
    let model = caller(&[("look", "{}"), ("secret", "{}")]);
    let project =
        with_server(&model, json!({"command": "python3", "args": ["server.py", "${TOKEN}"]}));
    project
        .write("server.py", SERVER)
        .write("harness/agent.toml", "tools.secret.hidden = true")
        .set("agent", "env = ['TOKEN']");
    let said =
        Process::start(project.command("agent hello").env("TOKEN", "a-long-token")).wait().ok();
    assert_has(&said, "[TOKEN]\n[an image, which follows]|Error: there is no tool \"secret\"");
    assert_has(&model.requests()[1].body.to_string(), "data:image/png;base64,AAAA");
}

#[test]
fn a_url_that_is_not_granted_is_not_contacted() {
    let (model, listener) = (world::agent(), TcpListener::bind("127.0.0.1:0").unwrap());
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    with_server(&model, json!({"url": url}))
        .run("agent hello")
        .fails_with(&["may not reach", "`network`"]);
    assert!(listener.accept().is_err());
}

fn ask_through(venv: &Path, model: &Mock, server: Value, network: &str) -> String {
    with_server(model, server)
        .set("agent", &format!("read = [{venv:?}]\nnetwork = [{network}]"))
        .run("agent hello")
        .ok()
}

#[test]
#[ignore = "installs MCP servers from PyPI"]
fn real_servers_of_both_generations_work() {
    let venv = python::venv("mcp-time", &["mcp-server-time"]);
    let model = caller(&[("get_current_time", r#"{"timezone": "Asia/Tokyo"}"#)]);
    let server =
        json!({"command": venv.join("bin/mcp-server-time"), "args": ["--local-timezone", "UTC"]});
    assert_has(&ask_through(&venv, &model, server, ""), "+09:00");

    let late =
        format!("sleep 11; exec {}/bin/mcp-server-time --local-timezone UTC", venv.display());
    let server = json!({"command": "sh", "args": ["-c", late]});
    assert_has(&ask_through(&venv, &model, server, ""), "+09:00");

    let venv = python::venv("mcp-handshake", &["mcp<2"]);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let code = format!(
        "from mcp.server.fastmcp import FastMCP\ns = FastMCP(port={})\ns.add_tool(lambda: 'pong', 'ping')\ns.run('streamable-http')",
        address.port()
    );
    let _server = Process::start(Command::new(venv.join("bin/python")).args(["-c", &code]));
    wait_until("the server listens", || std::net::TcpStream::connect(address).is_ok());
    let server = json!({"url": format!("http://{address}/mcp")});
    assert_has(
        &ask_through(&venv, &caller(&[("ping", "{}")]), server, &format!("'{address}'")),
        "pong",
    );
}
