//! Tests of the variable-use analysis, through the errors that depend on it.

use super::find_mismatches;

#[test]
fn variable_use_is_detected_in_every_syntactic_position() {
    // Because a hook uses `x`, only an unshadowed use in the body counts.
    let build_input =
        |body: &str| ["when = |_| x".to_owned(), format!("fn f(mut x: T) -> R {{ {body} }}")];
    let uses = [
        "r#x",
        "println!(\"{x:?}\")",
        "println!(\"{:0x$}\", 1)",
        "select! { _ = x.recv() => {} }",
        "macro_rules! m { () => { x } }",
        "let x = x + 1;",
        "for x in x {}",
        "if let Some(x) = y { } else { x }",
        "{ let x = 1; } x",
        "|x| x; x",
        "match y { x => {}, _ => x }",
        "while let Some(x) = y {} x",
        "Row { x }",
        "a[x] = 1",
    ];
    let non_matching = [
        "a.x",
        "x::y()",
        "Row { x: 1 }",
        "|x| x",
        "fn g(x: T) { x }",
        "let y @ Some(x) = 1; x",
        "f(\"{x}\")",
        "m!(\"{{x}}\")",
    ];
    assert_eq!(
        find_mismatches("`x` is declared `mut`", build_input, &uses, &non_matching),
        [""; 0]
    );
}

#[test]
fn calls_that_need_the_last_owner_are_detected() {
    let build_input =
        |body: &str| [String::new(), format!("fn f(x: T, y: &mut T, z: u8) -> R {{ {body} }}")];
    let releasing = [
        "if a { std::mem::drop(x) }",
        "drop(x.sender)",
        "Rc::into_inner(x)",
        "assert!(Arc::<T>::try_unwrap(x).is_ok())",
        "let x = x; drop(x)",
        "drop((z, x))",
        "drop([Some(Box::new(x))])",
        "drop(vec![Held { x }])",
    ];
    let non_matching = [
        "drop(x.clone())",
        "table.drop(x)",
        "drop(sender.send(x))",
        "drop(lock(&x)); run(x)",
        "Mutex::into_inner(x)",
        "let x = x.lock(); drop(x)",
        "let x = x.0; drop(x)",
        "drop(y); drop(z)",
    ];
    assert_eq!(
        find_mismatches("require_safe_to_release", build_input, &releasing, &non_matching),
        [""; 0]
    );
}
