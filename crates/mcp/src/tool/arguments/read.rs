//! Reads arguments as models and hosts really send them, and gives them back in their strict form.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use flowstate_api::Refusal;
use flowstate_api::descriptor::Kind;
use flowstate_api::{json, pb, time, value};
use flowstate_cel::json::{Numbers, from_json, to_json};
use serde_json::{Map, Value};

use super::{Form, MAX_ECHO_BYTES, Parameter, unknown};
use crate::size::bound::cut;

type Object = Map<String, Value>;

/// The arguments under their advertised names, without nulls, and in protojson where they are a request's fields.
pub(crate) fn read(parameters: &[Parameter], mut arguments: Object) -> Result<Value, Refusal> {
    for (name, argument) in &mut arguments {
        let Some(parameter) = find(parameters, name).filter(|parameter| is_container(&parameter.form)) else {
            continue;
        };
        unquote(argument).map_err(|fault| format!("{name}: {fault}"))?;
        if let Some(files) = reshaped_files(&parameter.form, argument).filter(|_| name == "files") {
            *argument = files;
        }
    }
    object(parameters, arguments, "")
}

fn find<'a>(parameters: &'a [Parameter], name: &str) -> Option<&'a Parameter> {
    parameters
        .iter()
        .find(|parameter| parameter.name == name || parameter.alias == Some(name) || parameter.synonym == Some(name))
}

fn is_container(form: &Form) -> bool {
    matches!(form, Form::Payload | Form::List(_) | Form::Map(_) | Form::Object(_) | Form::Proto(Kind::Message(_)))
}

/// Some hosts send an object or an array as a string that holds its JSON.
fn unquote(argument: &mut Value) -> Result<(), flowstate_api::json::TooManyValues> {
    let Some(text) = argument.as_str() else { return Ok(()) };
    flowstate_api::json::check_count(text.as_bytes())?;
    if let Ok(parsed) = flowstate_cel::json::read(text.as_bytes()) {
        *argument = parsed;
    }
    Ok(())
}

/// Every tool takes `files` as an object of texts, or as the list that an RPC has.
fn reshaped_files(form: &Form, files: &Value) -> Option<Value> {
    match (form, files) {
        (Form::List(file), Value::Object(texts))
            if matches!(**file, Form::Object(_)) && !(texts.contains_key("source") && texts.contains_key("name")) =>
        {
            let file =
                |(name, text): (&String, &Value)| Some(serde_json::json!({"name": name, "source": text.as_str()?}));
            texts.iter().map(file).collect()
        }
        (Form::Map(text), Value::Array(list)) if matches!(**text, Form::Text) => {
            list.iter().map(|file| Some((file["name"].as_str()?, file["source"].as_str()?))).collect()
        }
        _ => None,
    }
}

fn object(parameters: &[Parameter], given: Object, path: &str) -> Result<Value, Refusal> {
    let within = |fault: String| if path.is_empty() { fault } else { format!("{path}: {fault}") };
    let mut read = Object::new();
    for (name, member) in given {
        let names = parameters.iter().flat_map(|parameter| parameter.synonym.into_iter().chain([&*parameter.name]));
        let parameter = find(parameters, &name).ok_or_else(|| within(unknown("argument", &name, names)))?;
        if member.is_null() {
            continue;
        }
        let member_path = if path.is_empty() { name } else { format!("{path}.{name}") };
        if read.insert(parameter.name.to_string(), strict(&parameter.form, member, &member_path)?).is_some() {
            return Err(within(format!(
                "{:?} and {:?} are one argument; give it once",
                parameter.name,
                parameter.alias.or(parameter.synonym).unwrap_or_default()
            ))
            .into());
        }
    }
    match parameters.iter().find(|parameter| parameter.is_required && !read.contains_key(&*parameter.name)) {
        Some(Parameter { name, description, .. }) => {
            Err(within(format!("the argument {name:?} is required. {description}").trim_end().to_owned()).into())
        }
        None => Ok(read.into()),
    }
}

fn strict(form: &Form, given: Value, path: &str) -> Result<Value, Refusal> {
    match (form, given) {
        (Form::Proto(kind), given) => Ok(scalar(*kind, &given).unwrap_or(given)),
        (Form::Json, given) | (Form::Text, given @ Value::String(_)) => Ok(given),
        (Form::SourceText, Value::String(text)) => Ok(source(text).into()),
        (Form::Duration, given) => duration(&given).ok_or_else(|| mismatch(form, &given, path).into()),
        (Form::Literal, given) => Ok(literal(&given)),
        (Form::Payload, given @ Value::Object(_)) => Ok(payload(given)),
        (Form::List(item), Value::Array(items)) => {
            items.into_iter().enumerate().map(|(index, it)| strict(item, it, &format!("{path}[{index}]"))).collect()
        }
        (Form::Map(value), Value::Object(entries)) => {
            let entry = |(key, it): (String, Value)| {
                let value = strict(value, it, &format!("{path}[{:?}]", cut(&key, MAX_ECHO_BYTES)))?;
                Ok((key, value))
            };
            entries.into_iter().map(entry).collect()
        }
        (Form::Object(members), Value::Object(given)) => object(members, given, path),
        (_, given) => Err(mismatch(form, &given, path).into()),
    }
}

/// What `given` means as a number or a bool, if `kind` is one: hosts write 12 as `12.0` or `"12"`, and true as `"true"`.
fn scalar(kind: Kind, given: &Value) -> Option<Value> {
    let read = || match given {
        Value::String(text) => flowstate_cel::json::parse(text.as_bytes(), Numbers::AsWritten).ok(),
        Value::Number(_) => Some(from_json(given, Numbers::AsWritten)),
        _ => None,
    };
    match kind {
        Kind::Int32 | Kind::Int64 | Kind::Uint32 | Kind::Uint64 => to_json(&read()?.to_integer()?),
        Kind::Double if given.is_string() => to_json(&read()?).filter(Value::is_number),
        Kind::Bool => read()?.as_bool().map(Value::Bool),
        _ => None,
    }
}

/// Text is never mistaken for base64: a Flowfile holds a colon, which base64 cannot.
fn source(text: String) -> String {
    if text.contains(':') {
        return STANDARD.encode(text);
    }
    let unwrapped = text.replace(['\r', '\n'], "");
    let decoded = STANDARD_PAD_INDIFFERENT.decode(&unwrapped).or_else(|_| URL_SAFE_PAD_INDIFFERENT.decode(&unwrapped));
    STANDARD.encode(decoded.unwrap_or_else(|_| text.into_bytes()))
}

fn duration(given: &Value) -> Option<Value> {
    let seconds = given.as_f64().or_else(|| given.as_str()?.parse().ok());
    let length = match seconds {
        Some(seconds) => std::time::Duration::try_from_secs_f64(seconds).ok()?,
        None => {
            let nanos = flowstate_cel::parse_duration(given.as_str()?).ok()?.as_nanos();
            std::time::Duration::from_nanos(nanos.try_into().ok()?)
        }
    };
    let pb::Duration { seconds, nanos, .. } = time::duration(length);
    Some(format!("{seconds}.{nanos:09}s").into())
}

fn literal(given: &Value) -> Value {
    json::to_sparse_json(&value::literal(&from_json(given, Numbers::AsWritten)))
}

fn payload(given: Value) -> Value {
    let is_tagged = given.get("namedValues").or(given.get("named_values")).is_some_and(Value::is_object)
        && json::from_json::<pb::node::Outputs>(&given).is_ok_and(|it| value::from_named(&it.named_values).is_ok());
    if is_tagged {
        return given;
    }
    let named_values = from_json(&given, Numbers::Doubles).as_map().map(value::named).unwrap_or_default();
    json::to_sparse_json(&pb::node::Outputs { named_values })
}

fn mismatch(form: &Form, given: &Value, path: &str) -> String {
    match form {
        Form::Duration => {
            format!(r#"{path}: expected a duration of zero or more, such as "30s", "2m" or 45 (seconds)"#)
        }
        _ => format!("{path}: {}", json::expected(&outline(form), given)),
    }
}

fn outline(form: &Form) -> String {
    match form {
        Form::Text | Form::SourceText => "a string".into(),
        Form::List(item) if matches!(**item, Form::Json) => "an array".into(),
        Form::List(item) => format!("an array, each item {}", outline(item)),
        Form::Map(value) if matches!(**value, Form::Text | Form::Map(_)) => {
            format!("an object, each value {}", outline(value))
        }
        Form::Object(members) => {
            format!("an object with {}", members.iter().map(|member| &*member.name).collect::<Vec<_>>().join(", "))
        }
        Form::Payload | Form::Map(_) => "an object".into(),
        Form::Json | Form::Proto(_) | Form::Literal | Form::Duration => "a value".into(),
    }
}
