//! Lists the methods of `WorkflowService` as the macro `rpcs!`.

use std::error::Error;
use std::fmt::Write;

use buffa_descriptor::generated::descriptor::FileDescriptorSet;

const HEAD: &str = r#"
/// Calls the macro of this name with every RPC, each as `"GetCatalog" => get_catalog(Request) -> Response;`.
///
/// The two types are names in [`pb`](crate::pb).
#[macro_export]
macro_rules! rpcs { ($each:ident) => { $each! {
"#;

pub(crate) fn generate(set: &FileDescriptorSet) -> Result<String, Box<dyn Error>> {
    let service = set.file.iter().flat_map(|file| &file.service).next().ok_or("the schema declares no service")?;
    let mut code = String::from(HEAD);
    for method in &service.method {
        let name = method.name.as_deref().ok_or("a method has no name")?;
        let [request, response] = [&method.input_type, &method.output_type]
            .map(|full_name| full_name.as_deref().and_then(|name| name.rsplit('.').next()).unwrap_or_default());
        writeln!(code, "    {name:?} => {}({request}) -> {response};", snake_case(name))?;
    }
    code.push_str("} } }\n");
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
