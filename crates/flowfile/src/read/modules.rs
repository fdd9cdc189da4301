//! Reads `use`: compiles each module, and takes its declarations under qualified names.

use flowstate_api::pb;
use flowstate_api::pb::r#type::Kind;
use flowstate_yaml::{Node, Pair, quote};

use super::Reader;
use super::mappings::Shape;
use crate::finding::{Code, Finding};
use crate::names;
use crate::syntax::{Imports, Text};
use crate::unit::Unit;

const MAX_ENTRIES: usize = 16;
const MAX_MODULES: usize = 64;
pub(super) const IMPORT: Shape = Shape::new("an entry of `use`", &["path", "digest"]);
const DECLARATIONS: [&str; 3] = ["types", "functions", "errors"];
/// What an expression reads somewhere, and the words of types.
const TAKEN: &str = "outputs now secret credential item state error failure payload sender deliveries count decision approvals \
event response this string int uint double bool bytes list map type dyn timestamp duration enum struct";

/// Whether a file declares something, and has nothing that only a workflow can have.
pub(super) fn is_module(root: &Node) -> bool {
    let is_empty =
        |node: &Node| node.as_list().is_some_and(<[_]>::is_empty) || node.as_map().is_some_and(<[_]>::is_empty);
    let keys =
        || root.as_map().unwrap_or_default().iter().filter(|pair| !is_empty(&pair.value)).map(|pair| pair.key.as_str());
    keys().any(|key| DECLARATIONS.contains(&key))
        && keys().all(|key| DECLARATIONS.contains(&key) || matches!(key, "edition" | "name" | "description" | "use"))
}

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn imports(&mut self, node: &'a Node) -> Option<Imports> {
        let entries =
            node.as_map().or_else(|| self.mismatch(node, "a mapping of aliases, as in `geo: {path: ./geo.yaml}`"))?;
        let mut imports = Imports::default();
        if let Some(extra) = entries.get(MAX_ENTRIES) {
            self.report(
                Finding::new(extra.key_span, format!("a file can use at most {MAX_ENTRIES} modules; merge some"))
                    .code(Code::ModuleRefused),
            );
        }
        for (index, entry) in entries.iter().enumerate() {
            if index >= MAX_ENTRIES || self.import(entry, &mut imports).is_none() {
                self.lost_aliases.push(&entry.key);
            }
        }
        Some(imports)
    }

    fn import(
        &mut self,
        Pair { key: alias, key_span, value: node, .. }: &'a Pair,
        imports: &mut Imports,
    ) -> Option<()> {
        let is_taken = TAKEN
            .split(' ')
            .chain(names::ROOTS)
            .chain(flowstate_cel::NAMESPACES.iter().copied())
            .any(|word| word == alias);
        if !names::is_lower_camel(alias, 32) || is_taken || names::is_reserved(alias) {
            let message = format!(
                "{} cannot be an alias; start with a small letter, use up to 32 letters and digits, and take no built-in name",
                quote(alias)
            );
            return self.refuse(Finding::new(*key_span, message).value(alias));
        }
        let entry = self.mapping(node, &IMPORT)?;
        let pin = self.optional(entry, "digest", Self::text);
        let path = self.required(entry, "path", Self::text)?;
        let refused = |why| {
            Finding::new(path.span, format!("cannot use {}: {why}", quote(&path.value)))
                .code(Code::ModuleRefused)
                .value(&path.value)
        };
        let source = self.session.fetch(&path.value).map_err(|why| self.report(refused(why))).ok()?;
        if let Some(pin) = pin {
            self.match_digest(&pin, &source, &path.value, ("module", Code::ModulePinMismatch))?;
        }
        let module = self.session.module(&source).map_err(|why| self.report(refused(why))).ok()?;
        if imports.modules.len() + module.workflow.modules.len() >= MAX_MODULES {
            return self.refuse(refused(format!("that makes over {MAX_MODULES} modules in all; merge some").into()));
        }
        imports.aliases.push(Text { span: *key_span, value: alias.clone() });
        imports.modules.push(pb::Module {
            alias: alias.clone(),
            source: path.value,
            source_digest: source.digest.clone(),
        });
        let known = imports.types.len();
        imports.take(alias, &module);
        imports.types[known..].iter().for_each(|imported| self.name_imported_type(imported));
        self.functions
            .extend(module.functions.iter().map(|(name, function)| (qualified(alias, name), function.clone())));
        Some(())
    }
}

impl Imports {
    /// Takes all that `module` declares, and the records that it imports itself, which its own may hold.
    fn take(&mut self, alias: &str, module: &Unit) {
        let pb::Workflow { modules, declared_types, declared_functions, declared_errors, .. } = &module.workflow;
        let is_own = |name: &str| !name.contains('.');
        self.depth = self.depth.max(module.module_depth + 1);
        self.modules.extend(
            modules.iter().map(|inner| pb::Module { alias: format!("{alias}_{}", inner.alias), ..inner.clone() }),
        );
        for mut declared in declared_types.iter().filter(|it| is_own(&it.name) || it.base.is_none()).cloned() {
            declared.name = qualified(alias, &declared.name);
            declared.fields.iter_mut().for_each(|field| qualify(alias, field.value_type.as_option_mut()));
            self.types.push(declared);
        }
        for mut declared in declared_functions.iter().filter(|it| is_own(&it.name)).cloned() {
            declared.name = qualified(alias, &declared.name);
            declared.parameters.iter_mut().for_each(|param| qualify(alias, param.r#type.as_option_mut()));
            qualify(alias, declared.result.as_option_mut());
            self.functions.push(declared);
        }
        let errors = declared_errors.iter().filter(|it| is_own(&it.name));
        self.errors
            .extend(errors.map(|error| pb::ErrorDeclaration { name: qualified(alias, &error.name), ..error.clone() }));
    }
}

/// `alias.Name` for `Name`, and `alias_inner.Name` for `inner.Name`.
fn qualified(alias: &str, name: &str) -> String {
    format!("{alias}{}{name}", if name.contains('.') { '_' } else { '.' })
}

fn qualify(alias: &str, ty: Option<&mut pb::Type>) {
    match ty.and_then(|ty| ty.kind.as_mut()) {
        Some(Kind::Message(name)) => *name = qualified(alias, name),
        Some(Kind::List(element)) => qualify(alias, Some(element)),
        Some(Kind::Map(map)) => qualify(alias, map.value.as_option_mut()),
        _ => {}
    }
}
