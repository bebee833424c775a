//! Enums whose values are listed and named, as the labels of a metric are.

/// `ALL` is in the order of the values, so `value as usize` is a value's position in it.
macro_rules! named_enum {
    ($enum:ident { $($value:ident => $name:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $enum {
            $($value,)*
        }

        impl $enum {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$value),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }
    };
}

pub(crate) use named_enum;
