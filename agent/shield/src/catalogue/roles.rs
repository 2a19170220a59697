//! What a program does with an operand or a flag's value.

use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Text,
    Name,
    Account,
    Suffix,
    Read,
    Meta,
    Trusted,
    Send,
    Write,
    Edit,
    Remove,
    Move,
    Into,
    Attrs,
    Device,
    Script,
    Shell,
    Joined,
    Command,
    Remote,
    RemoteShell,
    Sql,
    Awk,
    Sed,
    Code,
    Url,
    Host,
}

impl Role {
    pub fn named(name: &str) -> Result<Self, String> {
        Self::deserialize(StrDeserializer::<Error>::new(name)).map_err(|error| error.to_string())
    }

    pub fn is_change(self) -> bool {
        use Role::{Attrs, Device, Edit, Into, Move, Remove, Write};
        matches!(self, Write | Edit | Remove | Move | Into | Attrs | Device)
    }

    /// Whether the words after it belong to it too.
    pub fn takes_the_rest(self) -> bool {
        matches!(self, Self::Joined | Self::Command | Self::Remote | Self::RemoteShell)
    }

    pub fn ends_flags(self) -> bool {
        self.takes_the_rest() || matches!(self, Self::Script | Self::Shell)
    }

    pub fn is_code(self) -> bool {
        self.ends_flags() || matches!(self, Self::Sql | Self::Code)
    }
}

/// The roles of a command's operands: `text read... into`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Roles {
    roles: Vec<Role>,
    repeated: Option<usize>,
}

impl Roles {
    pub fn of(&self, index: usize, count: usize) -> Role {
        let at = match self.repeated {
            Some(repeated) if index >= repeated => {
                self.roles.len().saturating_sub(count - index).max(repeated)
            }
            _ => index,
        };
        self.roles.get(at).copied().unwrap_or_default()
    }

    pub fn has_change(&self) -> bool {
        self.roles.iter().any(|role| role.is_change())
    }

    pub fn last(&self) -> Role {
        self.roles.last().copied().unwrap_or_default()
    }
}

impl TryFrom<String> for Roles {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let roles = text.split_whitespace().map(|role| Role::named(role.trim_end_matches("...")));
        Ok(Self {
            roles: roles.collect::<Result<_, _>>()?,
            repeated: text.split_whitespace().position(|role| role.ends_with("...")),
        })
    }
}
