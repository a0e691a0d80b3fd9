//! What doctor found, in a form that can be published.
//!
//! Nothing here is copied from a message, a name or a value of the source, so there is nothing to
//! mask.

use std::env::consts::{ARCH, OS};

use serde::Serialize;

use super::checklist::{Checklist, Status};
use super::setup::Examined;
use crate::cli::output::{say, say_table};
use crate::proto::{Probed, Support};

#[derive(Serialize)]
pub struct BugReport {
    landfall: &'static str,
    platform: String,
    sidecar: Option<Sidecar>,
    checks: Vec<Verdict>,
    driver: Option<Driver>,
}

#[derive(Serialize)]
struct Sidecar {
    version: String,
    java: String,
    dialect: String,
    driver_class: String,
}

#[derive(Serialize)]
struct Verdict {
    name: &'static str,
    status: Status,
    seconds: Option<f64>,
}

#[derive(Serialize)]
struct Driver {
    version: String,
    label_quote: Option<String>,
    calls: Vec<Call>,
    types: Vec<Type>,
}

#[derive(Serialize)]
struct Call {
    name: String,
    support: &'static str,
    thrown: Option<String>,
}

#[derive(Serialize)]
struct Type {
    jdbc_type: String,
    columns: u32,
    sizes: Vec<String>,
    classes: Vec<String>,
}

impl BugReport {
    pub fn new(list: &Checklist, sidecar: Option<&Examined>, probed: Option<Probed>) -> Self {
        let verdicts = list.checks.iter().map(|check| Verdict {
            name: check.name,
            status: check.status,
            seconds: check.seconds,
        });
        Self {
            landfall: env!("CARGO_PKG_VERSION"),
            platform: format!("{OS} {ARCH}"),
            sidecar: sidecar.map(|sidecar| Sidecar {
                version: sidecar.info.version.clone(),
                java: sidecar.diagnosis.java.clone(),
                dialect: sidecar.info.dialect.clone(),
                driver_class: sidecar.diagnosis.driver_class.clone(),
            }),
            checks: verdicts.collect(),
            driver: probed.map(Driver::from),
        }
    }

    pub fn show(&self) {
        say("\n--- For a bug report: no tenant, address, name, secret or data below this line ---");
        say(format_args!(
            "landfall {} on {}",
            self.landfall, self.platform
        ));
        if let Some(sidecar) = &self.sidecar {
            let (version, java, dialect) = (&sidecar.version, &sidecar.java, &sidecar.dialect);
            say(format_args!(
                "sidecar {version} on {java}, {dialect} dialect"
            ));
        }
        let verdicts: Vec<_> = self.checks.iter().map(Verdict::text).collect();
        say(format_args!("checks: {}", verdicts.join(", ")));
        if let (Some(sidecar), Some(driver)) = (&self.sidecar, &self.driver) {
            driver.show(&sidecar.driver_class);
        }
    }
}

impl Verdict {
    fn text(&self) -> String {
        let time = self.seconds.map(|seconds| format!(" {seconds:.1}s"));
        let status = self.status.word();
        format!("{} {status}{}", self.name, time.unwrap_or_default())
    }
}

impl Driver {
    fn show(&self, class: &str) {
        say(format_args!("driver {class} {}", self.version));
        match &self.label_quote {
            Some(quote) => say(format_args!("labels come between {quote} marks\n")),
            None => say("labels come bare\n"),
        }
        let calls = self.calls.iter().map(|call| {
            let thrown = call.thrown.clone().unwrap_or_default();
            vec![call.name.clone(), call.support.replace('_', " "), thrown]
        });
        say_table(&["CALL", "SUPPORT", "THROWS"], calls);
        say("");
        let types = self.types.iter().map(|found| {
            let (name, columns) = (found.jdbc_type.clone(), found.columns.to_string());
            vec![
                name,
                columns,
                found.sizes.join(" "),
                found.classes.join("\n"),
            ]
        });
        let header = ["JDBC TYPE", "COLUMNS", "PRECISION,SCALE", "getObject GIVES"];
        say_table(&header, types);
    }
}

impl From<Probed> for Driver {
    fn from(probed: Probed) -> Self {
        let given = |text: String| Some(text).filter(|text| !text.is_empty());
        let calls = probed.calls.into_iter().map(|call| Call {
            support: match call.support() {
                Support::NotTried => "not_tried",
                Support::Works => "works",
                Support::Accepted => "accepted",
                Support::Ignored => "ignored",
                Support::Refused => "refused",
            },
            name: call.name,
            thrown: given(call.thrown),
        });
        let types = probed.types.into_iter().map(|found| Type {
            jdbc_type: found.jdbc_type,
            columns: found.columns,
            sizes: found.sizes,
            classes: found.classes,
        });
        Self {
            version: probed.driver_version,
            label_quote: given(probed.label_quote),
            calls: calls.collect(),
            types: types.collect(),
        }
    }
}
