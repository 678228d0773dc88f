fn main() -> std::process::ExitCode {
    typeart_wrappers::command::main()
}
