//! Chromium, driven over `WebDriver`.

use std::{env, fs, process::Command, thread};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    Process, Scratch,
    client::{http, send, try_send},
    is_root,
    server::text,
    wait_until,
};

const FLAGS: [&str; 7] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Screen {
    Desktop,
    Phone,
}

impl Screen {
    fn size(self) -> (u32, u32) {
        match self {
            Self::Desktop => (1100, 640),
            Self::Phone => (360, 740),
        }
    }
}

pub struct Browser {
    http: reqwest::Client,
    session: String,
    _driver: Process,
    _home: Scratch,
}

impl Browser {
    pub fn start(screen: Screen) -> Self {
        let home = Scratch::new();
        let mut command = Command::new("chromedriver");
        let driver = Process::start(command.arg("--port=0").env("HOME", home.root()));
        let port = std::iter::repeat_with(|| driver.line())
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let mut flags = FLAGS.map(str::to_owned).to_vec();
        flags.push("--hide-scrollbars".to_owned());
        flags.push(format!("--user-data-dir={}", home.path("profile")));
        // Chromium refuses to start as root with its sandbox.
        flags.extend(is_root().then(|| "--no-sandbox".to_owned()));
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "WARNING"}});
        let (http, sessions) = (http(), format!("http://127.0.0.1:{}/session", port.unwrap()));
        let opened =
            send(http.post(&sessions).json(&json!({"capabilities": {"alwaysMatch": wanted}})));
        let session = format!("{sessions}/{}", text(&opened.json()["value"], "sessionId"));
        let browser = Self { http, session, _driver: driver, _home: home };
        browser.use_screen(screen);
        browser
    }

    fn attempt(&self, path: &str, body: &Value) -> Result<Value, String> {
        let response = send(self.http.post(format!("{}/{path}", self.session)).json(body));
        if response.status == 200 {
            Ok(response.json()["value"].take())
        } else {
            Err(response.body)
        }
    }

    #[track_caller]
    fn order(&self, path: &str, body: &Value) -> Value {
        self.attempt(path, body).unwrap()
    }

    fn devtools(&self, command: &str, params: &Value) -> Value {
        self.order("goog/cdp/execute", &json!({"cmd": command, "params": params}))
    }

    pub fn use_screen(&self, screen: Screen) {
        let ((width, height), mobile) = (screen.size(), screen == Screen::Phone);
        let metrics =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": mobile});
        self.devtools("Emulation.setDeviceMetricsOverride", &metrics);
    }

    pub fn open(&self, url: &str) {
        self.order("url", &json!({"url": url}));
    }

    /// The value of an expression in the page, or null while a page is loading.
    pub fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.attempt("execute/sync", &script).unwrap_or_default()
    }

    /// Waits until the page's main part shows `words`.
    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        wait_until(&format!("the page shows {words:?}"), || self.text().contains(words));
    }

    fn text(&self) -> String {
        self.evaluate("document.querySelector('main').innerText")
            .as_str()
            .unwrap_or_default()
            .into()
    }

    #[track_caller]
    fn element(&self, xpath: &str) -> String {
        let found = self.order("element", &json!({"using": "xpath", "value": xpath}));
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    /// Clicks the first link or button with these words in it.
    #[track_caller]
    pub fn click(&self, words: &str) {
        let element =
            self.element(&format!("//*[self::a or self::button][contains(., '{words}')]"));
        self.order(&format!("{element}/click"), &json!({}));
    }

    /// Types into the field of this name. A newline is the Enter key.
    #[track_caller]
    pub fn type_into(&self, name: &str, keys: &str) {
        let element = self.element(&format!("//main//*[@name='{name}']"));
        self.order(&format!("{element}/value"), &json!({"text": keys}));
    }

    /// Checks that the page fits both screens, and that the browser has had no complaint, as it
    /// would of a broken script or content security policy. With `FLOWLINK_SCREENSHOTS` set to a
    /// folder, it saves the page there at both widths, light and dark.
    #[track_caller]
    pub fn inspect(&self, name: &str) {
        for screen in [Screen::Phone, Screen::Desktop] {
            self.use_screen(screen);
            let width = self.evaluate("document.documentElement.scrollWidth").as_u64().unwrap();
            assert!(width <= screen.size().0.into(), "{name} is {width} wide on a {screen:?}");
            let Ok(folder) = env::var("FLOWLINK_SCREENSHOTS") else { continue };
            for scheme in ["dark", "light"] {
                let feature = json!({"name": "prefers-color-scheme", "value": scheme});
                self.devtools("Emulation.setEmulatedMedia", &json!({"features": [feature]}));
                let shot = self
                    .devtools("Page.captureScreenshot", &json!({"captureBeyondViewport": true}));
                let png = BASE64_STANDARD.decode(text(&shot, "data")).unwrap();
                fs::write(format!("{folder}/{name}-{screen:?}-{scheme}.png"), png).unwrap();
            }
        }
        self.expect_no_complaint();
    }

    #[track_caller]
    pub fn expect_no_complaint(&self) {
        assert_eq!(self.order("se/log", &json!({"type": "browser"})), json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the page\n{}", self.text());
        }
        let _ = try_send(self.http.delete(&self.session));
    }
}
