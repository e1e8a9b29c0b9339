//! The API's requests, views and problems, shared by the API, the pages and the command line.

pub mod import_file;
pub mod merchant_views;
pub mod overview;
pub mod problem;
pub mod queries;
pub mod requests;
pub mod views;

/// Every route of the API is below this path.
pub const BASE_PATH: &str = "/api/v3/webhook";
