//! Compiles C inside a Rust program, gives it a Rust function, and calls it: `cargo run --example embed`.

use std::error::Error;

const SOURCE: &str = "
    int square(int);

    int sum_of_squares(int last) {
        int sum = 0;
        for (int n = 1; n <= last; n++)
            sum += square(n);
        return sum;
    }";

extern "C" fn square(number: i32) -> i32 {
    number * number
}

fn sum_of_squares(compiler: &mycc::Compiler, last: i32) -> Result<i32, Box<dyn Error>> {
    // SAFETY: the source is ours, and declares `square` as it is.
    let program = unsafe { compiler.compile("squares.c", SOURCE)? };
    let address = program.address("sum_of_squares").ok_or("no such function")?;
    // SAFETY: this is the function's signature.
    Ok(unsafe { std::mem::transmute::<*const (), extern "C" fn(i32) -> i32>(address) }(last))
}

fn compiler() -> mycc::Compiler {
    mycc::Compiler::new().supply("square", square as *const ())
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("{}", sum_of_squares(&compiler(), 10)?);
    Ok(())
}

#[test]
fn compiled_code_calls_the_host() {
    assert_eq!(sum_of_squares(&compiler(), 10).unwrap(), 385);
}

#[test]
fn a_missing_function_is_an_error_value() {
    let message = sum_of_squares(&mycc::Compiler::new(), 10).unwrap_err().to_string();
    assert!(message.contains("undefined function `square`") && message.contains("squares.c:7"), "{message}");
}
