//! Turns columns into types and back.

use std::{error::Error, str::FromStr};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Result, Row, any::AnyRow};

use crate::clock;

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and UTF-8 paths")
}

/// `MessagePack`, for values that hold file content or output.
pub fn to_packed(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec_named(value).expect("stored types have UTF-8 paths")
}

/// The typed columns of a row.
#[derive(Clone, Copy)]
pub struct Columns<'r>(pub &'r AnyRow);

impl Columns<'_> {
    pub fn parsed<T: FromStr>(self, name: &str) -> Result<T>
    where
        T::Err: Into<Box<dyn Error + Send + Sync>>,
    {
        self.optional(name)?.ok_or_else(|| sqlx::Error::ColumnNotFound(name.to_owned()))
    }

    pub fn optional<T: FromStr>(self, name: &str) -> Result<Option<T>>
    where
        T::Err: Into<Box<dyn Error + Send + Sync>>,
    {
        let text: Option<&str> = self.0.try_get(name)?;
        text.map(str::parse).transpose().map_err(sqlx::Error::decode)
    }

    pub fn time(self, name: &str) -> Result<Timestamp> {
        self.0.try_get(name).map(clock::from_millis)
    }

    pub fn optional_time(self, name: &str) -> Result<Option<Timestamp>> {
        Ok(self.0.try_get::<Option<i64>, _>(name)?.map(clock::from_millis))
    }

    pub fn json<T: DeserializeOwned>(self, name: &str) -> Result<T> {
        serde_json::from_str(self.0.try_get(name)?).map_err(sqlx::Error::decode)
    }

    pub fn packed<T: DeserializeOwned>(self, name: &str) -> Result<T> {
        rmp_serde::from_slice(self.0.try_get(name)?).map_err(sqlx::Error::decode)
    }
}
