//! Types that travel as text: read with `FromStr`, written with `Display`.

#[doc(hidden)]
pub use {serde, utoipa};

/// Whether typed text spells `name`, whatever its case, padding and word separators.
pub fn spells(typed: &str, name: &str) -> bool {
    let plain = |byte: u8| if matches!(byte, b'-' | b' ') { b'_' } else { byte.to_ascii_lowercase() };
    typed.trim().bytes().map(plain).eq(name.bytes().map(plain))
}

/// Implements serde and the OpenAPI schema for a type with `Display` and `FromStr`.
#[macro_export]
macro_rules! as_text {
    ($name:ty, $schema:expr $(, as $public_name:expr)?) => {
        impl $crate::named::serde::Serialize for $name {
            fn serialize<S: $crate::named::serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> $crate::named::serde::Deserialize<'de> for $name {
            fn deserialize<D: $crate::named::serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text: String = $crate::named::serde::Deserialize::deserialize(deserializer)?;
                text.parse().map_err($crate::named::serde::de::Error::custom)
            }
        }

        impl $crate::named::utoipa::PartialSchema for $name {
            fn schema() -> $crate::named::utoipa::openapi::RefOr<$crate::named::utoipa::openapi::Schema> {
                use $crate::named::utoipa::openapi::{ObjectBuilder, Type};
                let refine: fn(ObjectBuilder) -> ObjectBuilder = $schema;
                refine(ObjectBuilder::new().schema_type(Type::String)).into()
            }
        }

        impl $crate::named::utoipa::ToSchema for $name {
            $(fn name() -> std::borrow::Cow<'static, str> {
                $public_name.into()
            })?
        }
    };
}

/// Declares an enum whose variants have fixed names in the API and in storage.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$variant_meta])* $variant,)+ }

        impl $name {
            /// Every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its name in the API and in storage.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let found = Self::ALL.iter().find(|value| $crate::named::spells(text, value.as_str()));
                found.copied().ok_or_else(|| format!("use one of {}", [$($text),+].join(", ")))
            }
        }

        $crate::as_text!($name, |schema| schema.enum_values(Some([$($text),+])));
    };
}
