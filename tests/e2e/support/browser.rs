//! Headless Chromium, driven over its DevTools pipe with the mouse and keys that a person has.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// It resolves no name and fetches nothing of its own accord, so it reaches only the test's server.
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    // Its own sandbox refuses to start as root.
    "--no-sandbox",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

pub struct Browser {
    process: Child,
    commands: ChildStdin,
    replies: BufReader<ChildStdout>,
    sent: u64,
    session: Option<Value>,
    /// Uncaught exceptions, and what a page's content policy refused.
    faults: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut process = Command::new("sh")
            .args(["-c", r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut browser = Self {
            commands: process.stdin.take().unwrap(),
            replies: BufReader::new(process.stdout.take().unwrap()),
            process,
            sent: 0,
            session: None,
            faults: Vec::new(),
            _profile: profile,
        };
        let page = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": page["targetId"], "flatten": true});
        browser.session = Some(browser.call("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Page", "Runtime", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.resize(1200);
        browser
    }

    pub fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        self.wait_for("document.readyState == 'complete'");
    }

    pub fn resize(&mut self, width: u32) {
        let screen =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    pub fn prefer(&mut self, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.call("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    /// Null if it throws, or the page is going away.
    pub fn eval(&mut self, script: &str) -> Value {
        let script = json!({"expression": script, "returnByValue": true});
        self.call("Runtime.evaluate", script)["result"]["value"].take()
    }

    /// What a person can read in the first element that matches.
    pub fn text(&mut self, selector: &str) -> String {
        let text = self.eval(&format!("document.querySelector({}).innerText", json!(selector)));
        text.as_str().unwrap_or_default().to_owned()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        super::wait_until(condition, || self.glance(condition) == true);
    }

    #[track_caller]
    pub fn wait_to_read(&mut self, words: &str) {
        let is_read = format!("document.body.innerText.includes({})", json!(words));
        self.wait_for(&format!("document.readyState == 'complete' && {is_read}"));
    }

    /// Clicks the first link, button or field that matches and has these words, once there is one.
    #[track_caller]
    pub fn click(&mut self, selector: &str, words: &str) {
        let (selector, words) = (json!(selector), json!(words));
        let locate = format!(
            "{{ const it = [...document.querySelectorAll({selector})].find(it => it.innerText.includes({words}));
               it.scrollIntoView({{block: 'center'}});
               const box = it.getClientRects()[0];
               document.readyState == 'complete' && [box.x + box.width / 2, box.y + box.height / 2] }}"
        );
        let mut at = Value::Null;
        super::wait_until(&format!("{selector} has {words}"), || {
            at = self.glance(&locate);
            at.is_array()
        });
        for kind in ["mousePressed", "mouseReleased"] {
            let event =
                json!({"type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn type_text(&mut self, text: &str) {
        self.call("Input.insertText", json!({"text": text}));
    }

    /// Presses Tab until the element with these words, or this id, has the focus.
    #[track_caller]
    pub fn tab_to(&mut self, name: &str) {
        let has_focus = format!(
            "[document.activeElement.id, document.activeElement.innerText].includes({})",
            json!(name)
        );
        let is_reached = (0..100).any(|_| {
            self.press("Tab", 9, "");
            self.eval(&has_focus) == true
        });
        assert!(is_reached, "the keyboard cannot reach {name:?}");
    }

    pub fn press_enter(&mut self) {
        self.press("Enter", 13, "\r");
    }

    fn press(&mut self, key: &str, code: u32, text: &str) {
        for kind in ["keyDown", "keyUp"] {
            let event =
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    fn glance(&mut self, script: &str) -> Value {
        std::thread::sleep(std::time::Duration::from_millis(50));
        self.eval(script)
    }

    fn send(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        let mut command = json!({"id": self.sent, "method": method, "params": params});
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.commands.write_all(format!("{command}\0").as_bytes()).unwrap();
        self.sent
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium has ended, or is missing; use tests/run");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == id {
                return message["result"].take();
            }
            if message["method"] == "Page.javascriptDialogOpening" {
                self.send("Page.handleJavaScriptDialog", json!({"accept": true}));
            } else if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.faults.push(message);
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.session = None;
        let _ = self.commands.write_all(b"{\"id\": 0, \"method\": \"Browser.close\"}\0");
        let _ = self.process.wait();
        assert!(std::thread::panicking() || self.faults.is_empty(), "{:#?}", self.faults);
    }
}
