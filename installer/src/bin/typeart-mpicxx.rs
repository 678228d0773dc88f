fn main() -> std::process::ExitCode {
    typeart_rs::wrapper(env!("CARGO_BIN_NAME"))
}
