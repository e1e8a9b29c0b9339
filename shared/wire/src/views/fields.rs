//! The names of a view's fields, for a client that picks columns by name.

use utoipa::ToSchema;
use utoipa::openapi::{RefOr, Schema};

/// Anything that the API answers with.
pub trait View {
    /// The names of its fields in JSON, with those of its flattened parts.
    fn fields() -> Vec<String>;
}

impl<T: ToSchema> View for T {
    fn fields() -> Vec<String> {
        let mut parts = Vec::new();
        T::schemas(&mut parts);
        fields_of(&T::schema(), &parts)
    }
}

fn fields_of(schema: &RefOr<Schema>, parts: &[(String, RefOr<Schema>)]) -> Vec<String> {
    match schema {
        RefOr::T(Schema::Object(object)) => object.properties.keys().cloned().collect(),
        RefOr::T(Schema::AllOf(all)) => all.items.iter().flat_map(|part| fields_of(part, parts)).collect(),
        RefOr::T(_) => Vec::new(),
        RefOr::Ref(link) => {
            let part = parts.iter().find(|(name, _)| link.ref_location.rsplit('/').next() == Some(name));
            part.map_or(Vec::new(), |(_, part)| fields_of(part, parts))
        }
    }
}
