use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    landfall::cli::main().await
}
