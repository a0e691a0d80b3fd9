//! What a private sidecar connects to, and which account that is.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

const COMPASS_SCHEME: &str = "jdbc:infordatalake:";
const USUAL_IONAPI: &str = "Infor Compass JDBC Driver.ionapi";
const MAX_IONAPI_BYTES: u64 = 1 << 20;

/// The sidecar's flags of the same names. The URL may hold a password.
pub struct DirectSource {
    pub jdbc_url: Option<String>,
    pub ionapi: Option<PathBuf>,
    pub driver_dir: PathBuf,
    pub driver_class: Option<String>,
}

impl DirectSource {
    pub fn is_compass(&self) -> bool {
        let url = self.jdbc_url.as_deref().unwrap_or(COMPASS_SCHEME);
        url.trim().to_lowercase().starts_with(COMPASS_SCHEME)
    }

    /// The same for two sources on one account, whichever copy of the credentials they use. It
    /// holds no password.
    pub fn account(&self) -> String {
        if let Some(url) = self.jdbc_url.as_ref().filter(|_| !self.is_compass()) {
            return without_credentials(&url.trim().to_lowercase()).to_owned();
        }
        // The sidecar explains a file that cannot be read, and logs in with none.
        let ionapi = self
            .ionapi
            .clone()
            .or_else(|| find_ionapi(&self.driver_dir));
        let account = ionapi.as_deref().and_then(service_account);
        account.unwrap_or_else(|| COMPASS_SCHEME.to_owned())
    }
}

fn without_credentials(url: &str) -> &str {
    let place = url.split(['?', ';']).next().unwrap_or(url);
    place.rsplit('@').next().unwrap_or(place)
}

fn find_ionapi(folder: &Path) -> Option<PathBuf> {
    let files = fs::read_dir(folder).ok()?.flatten();
    let named = files.filter(|file| {
        let name = file.file_name().to_string_lossy().to_lowercase();
        name.ends_with(".ionapi") && !name.starts_with('.')
    });
    let chosen = named.max_by_key(|file| file.file_name() == USUAL_IONAPI);
    chosen.map(|file| file.path())
}

fn service_account(ionapi: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Fields {
        saak: String,
    }
    let mut json = Vec::new();
    let mut file = File::open(ionapi).ok()?.take(MAX_IONAPI_BYTES);
    file.read_to_end(&mut json).ok()?;
    // The key is ASCII, so this finds it in every encoding that the sidecar accepts.
    json.retain(u8::is_ascii_graphic);
    let fields: Fields = serde_json::from_slice(&json).ok()?;
    Some(fields.saak)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn account(url: Option<&str>, ionapi: Option<PathBuf>, driver_dir: &Path) -> String {
        let source = DirectSource {
            jdbc_url: url.map(str::to_owned),
            ionapi,
            driver_dir: driver_dir.to_owned(),
            driver_class: None,
        };
        source.account()
    }

    #[test]
    fn an_account_is_the_same_however_its_credentials_are_given() {
        let folder = tempfile::tempdir().unwrap();
        let dir = folder.path();
        let write = |name: &str, text: &str| {
            fs::write(dir.join(name), text).unwrap();
            Some(dir.join(name))
        };
        let plain = account(None, write("a.json", r#"{"saak": "T#one"}"#), dir);
        let saved = write("Copy.IONAPI", "\u{feff}{\r\n\"saak\":\"T#one\"}\r\n");
        assert_eq!(account(None, saved, dir), plain);
        assert_eq!(account(Some("jdbc:infordatalake://T"), None, dir), plain);
        let wide = "\u{feff}{\"saak\": \"T#one\"}".encode_utf16();
        fs::write(
            dir.join("wide"),
            Vec::from_iter(wide.flat_map(u16::to_le_bytes)),
        )
        .unwrap();
        assert_eq!(account(None, Some(dir.join("wide")), dir), plain);
        let other = write("b.json", r#"{"saak": "T#two"}"#);
        assert_ne!(account(None, other, dir), plain);
    }

    #[test]
    fn an_account_holds_no_password() {
        for (url, expected) in [
            (
                "jdbc:postgresql://db/erp?password=p@ss",
                "jdbc:postgresql://db/erp",
            ),
            ("jdbc:sqlserver://db;password=pass", "jdbc:sqlserver://db"),
            ("jdbc:oracle:thin:me/pass@db:1521/erp", "db:1521/erp"),
        ] {
            assert_eq!(account(Some(url), None, Path::new("")), expected);
        }
    }
}
