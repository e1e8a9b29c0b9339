//! The console and the portal in headless Chromium. Needs `chromium` and `chromedriver` on the PATH.

mod driver;
mod layout;
mod once;
#[path = "../pages/scene.rs"]
mod scene;
mod stories;
mod truth;
