//! Cases whose workflow is a module.

use crate::testing_support::assert_verdicts;

#[test]
fn a_module_is_tested_by_its_functions_and_scalar_types() {
    let module = "types: {Seat: {type: string, must: size(this) == 3}}
functions: {twice: {params: {n: int}, returns: int, body: '${n * 2}'}}";
    assert_verdicts(
        module,
        &[],
        &[
            ("expect: {check: ['twice(2) == 4'], types: {Seat: {admits: [12A], refuses: [A, 7]}}}", "pass"),
            ("expect: {check: ['twice(2) == 5']}", "4"),
            ("expect: {types: {Seat: {admits: [A]}}}", "size(this) == 3"),
            ("expect: {types: {Seat: {refuses: [12A]}}}", "12A"),
            ("expect: {ran: [a]}", "module"),
        ],
    );
}
