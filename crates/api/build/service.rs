//! Lists the methods of each service as a macro.

use std::error::Error;
use std::fmt::Write;

use buffa_descriptor::generated::descriptor::FileDescriptorSet;

const MACROS: [(&str, &str); 4] = [
    ("WorkflowService", "rpcs"),
    ("OperatorService", "operator_rpcs"),
    ("GateService", "gate_rpcs"),
    ("SignInService", "sign_in_rpcs"),
];

pub(crate) fn generate(set: &FileDescriptorSet) -> Result<String, Box<dyn Error>> {
    let mut code = String::new();
    for (name, lister) in MACROS {
        let mut services = set.file.iter().flat_map(|file| &file.service);
        let service = services.find(|it| it.name.as_deref() == Some(name)).ok_or("the schema lacks a service")?;
        writeln!(code, "/// Calls the macro of this name with every RPC of `{name}`.\n///")?;
        writeln!(code, "/// Each is `\"Name\" => name(Request) -> Response;`, with two types of [`pb`](crate::pb).")?;
        writeln!(code, "#[macro_export]\nmacro_rules! {lister} {{ ($each:ident) => {{ $each! {{")?;
        for method in &service.method {
            let name = method.name.as_deref().ok_or("a method has no name")?;
            let [request, response] = [&method.input_type, &method.output_type]
                .map(|full_name| full_name.as_deref().and_then(|name| name.rsplit('.').next()).unwrap_or_default());
            writeln!(code, "    {name:?} => {}({request}) -> {response};", snake_case(name))?;
        }
        code.push_str("} } }\n");
    }
    Ok(code)
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
