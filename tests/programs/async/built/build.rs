//! A build script, which a profile of `cargo run` leaves out.
fn main() {
    println!("cargo:rerun-if-changed=build.rs");
}
