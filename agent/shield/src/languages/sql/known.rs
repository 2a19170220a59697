//! The views, functions and settings that describe a database server and hold no user's data.

use flowlink_proto::Level;

use super::Effect;
use crate::catalogue::Dialect;

const FUNCTIONS: &str = include_str!("functions.txt");

/// Left out are those with passwords or sampled rows, such as `pg_authid` and `pg_stats`.
const POSTGRES_VIEWS: &str = "pg_am pg_attribute pg_auth_members pg_available_extensions pg_class \
    pg_constraint pg_database pg_db_role_setting pg_depend pg_extension pg_file_settings pg_index \
    pg_indexes pg_inherits pg_locks pg_matviews pg_namespace pg_prepared_xacts pg_publication \
    pg_publication_tables pg_replication_slots pg_roles pg_sequences pg_settings pg_tables \
    pg_tablespace pg_timezone_names pg_trigger pg_type pg_unknown pg_user pg_views";

const PRAGMAS: &str = "auto_vacuum busy_timeout cache_size compile_options database_list encoding \
    foreign_keys freelist_count journal_mode page_count page_size schema_version synchronous \
    table_list user_version wal_autocheckpoint";
const PRAGMAS_WITH_NAME: &str = "foreign_key_check foreign_key_list index_info index_list \
    integrity_check quick_check table_info table_xinfo";

fn lists(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|listed| listed == name)
}

pub fn is_function(name: &str) -> bool {
    lists(FUNCTIONS, name)
}

pub fn is_statistics(path: &[String], dialect: Dialect) -> bool {
    let path: Vec<_> = path.iter().map(String::as_str).collect();
    match (dialect, &path[..]) {
        (Dialect::Postgres, [name] | ["pg_catalog", name]) => {
            name.starts_with("pg_stat_")
                || name.starts_with("pg_statio_")
                || lists(POSTGRES_VIEWS, name)
        }
        (Dialect::Postgres | Dialect::Mysql, ["information_schema", name]) => {
            let name = name.to_lowercase();
            !["option", "user_mapping", "foreign", "column_statistics", "innodb_ft"]
                .iter()
                .any(|private| name.contains(private))
        }
        (Dialect::Mysql, ["performance_schema" | "sys", _] | ["dual"]) => true,
        (Dialect::Sqlite, [name]) => lists("sqlite_master sqlite_schema sqlite_stat1 dbstat", name),
        _ => false,
    }
}

pub fn is_reading_pragma(name: &str, rest: &[&str]) -> bool {
    match rest {
        [] => lists(PRAGMAS, name) || lists(PRAGMAS_WITH_NAME, name),
        ["(", _, ")"] => lists(PRAGMAS_WITH_NAME, name),
        _ => false,
    }
}

/// `SHOW` has many forms that the parser lacks, and none changes anything unless it calls a function.
pub fn judge_show(words: &[&str]) -> Option<Effect> {
    let calls = words
        .windows(2)
        .any(|pair| pair[1] == "(" && !["in", "where", "and", "or", "count"].contains(&pair[0]));
    if calls
        || words
            .iter()
            .any(|word| ["select", "table", "values"].contains(word) && words.contains(&"("))
    {
        return Some(Effect::asks(
            Level::L7,
            "calls a database function that is not known to be a read",
        ));
    }
    let is_private = matches!(
        words,
        ["create", "user" | "server", ..]
            | ["grants" | "primary_conninfo", ..]
            | ["binlog" | "relaylog", "events", ..]
    );
    is_private.then(|| Effect::asks(Level::L5, "shows credentials or the application's rows"))
}
