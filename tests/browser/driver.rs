//! Just enough WebDriver, spoken to a chromedriver of our own on loopback.

use base64::{Engine, prelude::BASE64_STANDARD};
use hookledger_tests::client::{Client, Response, text};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::{net::TcpStream, path::PathBuf, time::Duration};
use tokio::sync::{Mutex, MutexGuard};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
const PATIENCE: Duration = Duration::from_secs(30);
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// Several browsers at once starve a small machine.
static TURN: Mutex<()> = Mutex::const_new(());

/// Ends with its browser, even when a test panics.
struct Chromedriver {
    process: Child,
    port: u16,
}

impl Chromedriver {
    fn start() -> Self {
        let mut process = Command::new(on_path("chromedriver")).arg("--port=0").stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok());
        Self { port: port.expect("chromedriver did not start"), process }
    }
}

impl Drop for Chromedriver {
    fn drop(&mut self) {
        // Killing it outright would leave Chromium running.
        if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", self.port)) {
            let _ = stream.set_read_timeout(Some(PATIENCE));
            let _ = stream.write_all(b"GET /shutdown HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n");
            let _ = stream.read(&mut [0; 64]);
        }
        let _ = (self.process.kill(), self.process.wait());
    }
}

fn on_path(program: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|directory| directory.join(program)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on the PATH"))
}

pub struct Tab(String);

pub struct Browser {
    site: Client,
    session: String,
    _driver: Chromedriver,
    _profile: tempfile::TempDir,
    _turn: MutexGuard<'static, ()>,
}

impl Browser {
    pub async fn start(site: &Client) -> Self {
        let (_turn, _profile) = (TURN.lock().await, tempfile::tempdir().unwrap());
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars --window-size=1280,900";
        let mut args: Vec<_> = flags.split(' ').map(String::from).collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        args.push(format!("--user-data-dir={}", _profile.path().display()));
        let is_root = _profile.path().metadata().unwrap().uid() == 0;
        args.extend(is_root.then(|| "--no-sandbox".into()));
        let wanted = json!({
            "goog:chromeOptions": {"binary": on_path("chromium"), "args": args},
            "goog:loggingPrefs": {"browser": "SEVERE"},
            "timeouts": {"implicit": PATIENCE.as_millis() as u64},
        });
        let _driver = Chromedriver::start();
        let session = format!("http://127.0.0.1:{}/session", _driver.port);
        let mut browser = Self { site: site.clone(), session, _driver, _profile, _turn };
        let created = browser.call("", json!({"capabilities": {"alwaysMatch": wanted}})).await;
        browser.session += &format!("/{}", text(&created["sessionId"]));
        browser
    }

    async fn call(&self, command: &str, body: Value) -> Value {
        let answer = Response::of(self.site.http.post(format!("{}{command}", self.session)).json(&body)).await;
        assert_eq!(answer.status, 200, "{command} {body}: {}", answer.json["value"]["message"]);
        answer.json["value"].clone()
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.call("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    async fn devtools(&self, command: &str, params: Value) -> Value {
        self.call("/goog/cdp/execute", json!({"cmd": command, "params": params})).await
    }

    /// Waits for the element to appear.
    async fn find(&self, xpath: &str) -> String {
        let found = self.call("/element", json!({"using": "xpath", "value": xpath})).await;
        format!("/element/{}", text(&found[ELEMENT]))
    }

    /// A path, or a whole URL of the site.
    pub async fn open(&self, path: &str) {
        let url = format!("{}{}", self.site.url, path.trim_start_matches(&self.site.url));
        self.call("/url", json!({"url": url})).await;
    }

    pub async fn sign_in(&self, area: &str, holder: &Client) {
        self.open(&format!("{area}/login")).await;
        self.fill("Key", holder.key.as_deref().unwrap()).await;
        self.click("Sign in").await;
        self.sees("Sign out").await;
    }

    pub async fn sees(&self, words: &str) {
        self.find(&format!("//body[contains(normalize-space(), \"{words}\")]")).await;
    }

    /// The first link, button, label or option whose text is `words`.
    async fn control(&self, words: &str) -> String {
        let kinds = "self::a or self::button or self::summary or self::option or self::label";
        self.find(&format!("//*[{kinds}][normalize-space() = \"{words}\"]")).await
    }

    pub async fn click(&self, words: &str) {
        self.call(&format!("{}/click", self.control(words).await), json!({})).await;
    }

    /// Clicks from inside the page, because WebDriver would wait for the first click's answer. Returns on the next
    /// page.
    pub async fn double_click(&self, words: &str) {
        let button = json!({ELEMENT: self.control(words).await.trim_start_matches("/element/")});
        let script = "const [button] = arguments; document.body.dataset.left = true; \
                      setTimeout(() => button.click()); setTimeout(() => button.click(), 250)";
        self.call("/execute/sync", json!({"script": script, "args": [button]})).await;
        self.find("//body[not(@data-left)]").await;
    }

    /// Sends a form again if the page is its answer.
    pub async fn reload(&self) {
        self.call("/refresh", json!({})).await;
    }

    pub async fn back(&self) {
        self.call("/back", json!({})).await;
    }

    /// Opens `path` in a new tab, and stays there.
    pub async fn new_tab(&self, path: &str) -> Tab {
        let tab = Tab(text(&self.call("/window/new", json!({"type": "tab"})).await["handle"]));
        self.switch_to(&tab).await;
        self.open(path).await;
        tab
    }

    pub async fn switch_to(&self, tab: &Tab) {
        self.call("/window", json!({"handle": tab.0})).await;
    }

    pub async fn fill(&self, label: &str, value: &str) {
        let labelled = format!("//*[@aria-label = \"{label}\" or @id = //label[starts-with(., \"{label}\")]/@for]");
        let element = self.find(&labelled).await;
        self.call(&format!("{element}/clear"), json!({})).await;
        self.call(&format!("{element}/value"), json!({"text": value})).await;
    }

    /// To whatever has the focus.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.call("/actions", json!({"actions": [keyboard]})).await;
    }

    /// Presses Tab until the control named `words` has the focus, which must be visible.
    pub async fn tab_to(&self, words: &str) {
        let focus = "(e => [(e.ariaLabel ?? (e.labels?.[0] ?? e).textContent).trim(), getComputedStyle(e).outlineStyle])\
                     (document.activeElement)";
        for _ in 0..60 {
            self.press(TAB).await;
            let focused = self.eval(focus).await;
            if focused[0] == words {
                return assert_ne!(focused[1], "none", "{words} shows no focus ring");
            }
        }
        panic!("Tab never reaches {words}");
    }

    pub async fn resize(&self, width: u32) {
        let metrics = json!({"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics).await;
    }

    /// The whole page, as a PNG.
    pub async fn screenshot(&self) -> Vec<u8> {
        let size =
            "(e => ({x: 0, y: 0, scale: 1, width: e.scrollWidth, height: e.scrollHeight}))(document.documentElement)";
        let params = json!({"captureBeyondViewport": true, "clip": self.eval(size).await});
        BASE64_STANDARD.decode(text(&self.devtools("Page.captureScreenshot", params).await["data"])).unwrap()
    }

    /// Saves a picture if `HOOKLEDGER_SCREENSHOTS` names a directory.
    pub async fn keep_screenshot(&self, name: &str) {
        if let Some(directory) = std::env::var_os("HOOKLEDGER_SCREENSHOTS") {
            std::fs::write(PathBuf::from(directory).join(format!("{name}.png")), self.screenshot().await).unwrap();
        }
    }

    /// Script errors, failed loads and breaches of the content security policy, since the last call.
    pub async fn errors(&self) -> Value {
        self.call("/se/log", json!({"type": "browser"})).await
    }
}
