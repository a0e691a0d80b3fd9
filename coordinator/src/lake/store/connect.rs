//! Turns what the user typed after `--to` into a store.

use std::env;
use std::path::{Component, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use object_store::ObjectStore;
use object_store::aws::AmazonS3Builder;
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use url::Url;

use super::Folder;

const FORMS: &str = "use a folder, az://CONTAINER/PATH, \
    abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH or s3://BUCKET/PATH";

/// No error repeats a URL that may hold a secret.
pub fn connect(to: &str) -> Result<Folder> {
    let to = to.trim();
    ensure!(!to.is_empty(), "the destination is empty; {FORMS}");
    if !to.contains("://") {
        return local(to.into());
    }
    let mut url =
        Url::parse(to).map_err(|error| anyhow!("the destination is no URL ({error}); {FORMS}"))?;
    let names_user = url.scheme().starts_with("s3") && !url.username().is_empty();
    ensure!(
        url.query().is_none()
            && url.fragment().is_none()
            && url.password().is_none()
            && !names_user,
        "the destination URL must hold no credentials, `?` or `#`; give credentials in variables \
         such as AZURE_STORAGE_SAS_TOKEN or AWS_SECRET_ACCESS_KEY"
    );
    let store = match url.scheme() {
        "file" => {
            let path = url.to_file_path();
            return local(path.map_err(|()| anyhow!("write a file URL as file:///FULL/PATH"))?);
        }
        "az" | "abfs" | "abfss" => azure(&url)?,
        "s3" | "s3a" => s3(&url)?,
        other => bail!("cannot land on `{other}://`; {FORMS}"),
    };
    let prefix = Path::from_url_path(url.path()).context("the destination's path is not valid")?;
    url.set_path("/");
    Ok(Folder::new(store, url, prefix))
}

fn local(typed: PathBuf) -> Result<Folder> {
    let mut folder = PathBuf::new();
    // The folder may not exist yet, and a store's path cannot hold `..`.
    for component in std::path::absolute(&typed)?.components() {
        if component == Component::ParentDir {
            folder = folder.canonicalize().unwrap_or(folder);
            folder.pop();
        } else {
            folder.push(component);
        }
    }
    let prefix = Path::from_absolute_path(&folder)
        .with_context(|| format!("cannot use {} as a destination", typed.display()))?;
    let store = LocalFileSystem::new().with_fsync(true);
    Ok(Folder::new(Arc::new(store), "file:///".parse()?, prefix))
}

fn s3(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let store = AmazonS3Builder::from_env().with_url(url.as_str()).build();
    let cure = || format!("cannot use {url}; check the URL and the AWS_* variables");
    Ok(Arc::new(store.with_context(cure)?))
}

fn azure(url: &Url) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = MicrosoftAzureBuilder::from_env().with_url(url.as_str());
    for (key, value) in azure_cli_settings() {
        if builder.get_config_value(&key).is_none() {
            builder = builder.with_config(key, value);
        }
    }
    let cure = || {
        format!(
            "cannot use {url}; check the URL, and that AZURE_STORAGE_ACCOUNT_NAME and the other \
             AZURE_* variables are right"
        )
    };
    Ok(Arc::new(builder.build().with_context(cure)?))
}

/// The variables of Azure's own tools, which `object_store` does not read.
fn azure_cli_settings() -> Vec<(AzureConfigKey, String)> {
    let connection = env::var("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let pairs = connection.split(';').filter_map(|p| p.split_once('='));
    let mut settings: Vec<_> = pairs
        .filter_map(|(name, value)| {
            let key = match name.trim().to_ascii_lowercase().as_str() {
                "accountname" => AzureConfigKey::AccountName,
                "accountkey" => AzureConfigKey::AccessKey,
                "sharedaccesssignature" => AzureConfigKey::SasKey,
                "blobendpoint" => AzureConfigKey::Endpoint,
                _ => return None,
            };
            Some((key, value.trim().to_owned()))
        })
        .collect();
    for (name, key) in [
        ("AZURE_STORAGE_ACCOUNT", AzureConfigKey::AccountName),
        ("AZURE_STORAGE_KEY", AzureConfigKey::AccessKey),
    ] {
        settings.extend(env::var(name).map(|value| (key, value)));
    }
    settings
}
