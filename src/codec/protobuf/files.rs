//! Makes a schema of `.proto` files or of a descriptor set, and such files of a schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::source_code_info::Location;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto, SourceCodeInfo};
use protox::file::{FileResolver, GoogleFileResolver};

use super::entries;
use super::imports;
use super::schema::{
    ProtoSource, ROOT_FILE, USES_EDITIONS, as_descriptor, check_nesting, open_text,
};
use super::wire_types::SIZED;
use crate::codec::document::{Format, MAX_REFERENCES, Reference, SchemaDocument};
use crate::codec::wire::ByteReader;
use crate::suggest::did_you_mean;

const MOST_MESSAGES_NAMED: usize = 10;

#[derive(Clone, PartialEq)]
pub struct ProtoFile {
    /// As others import it.
    pub name: String,
    /// Its source, or its descriptor in Base64.
    pub text: String,
}

/// Gives the text of the file that an import names, or `None` if there is none.
type OpenImport<'a> = &'a mut dyn FnMut(&str) -> Result<Option<String>, String>;

struct Linker<'a> {
    open: OpenImport<'a>,
    /// `None` while a file's imports are being linked.
    linked: BTreeMap<String, Option<Arc<SchemaDocument>>>,
}

impl ProtoFile {
    /// Whether it is a path that stays below its directory.
    pub fn is_name(name: &str) -> bool {
        name.split('/').all(|part| !matches!(part, "" | "." | ".."))
    }

    /// The files in what `protoc --descriptor_set_out` writes. `None` if the bytes are no such set.
    pub fn all_in_set(bytes: &[u8]) -> Option<Vec<Self>> {
        let (mut bytes, mut files) = (ByteReader(bytes), Vec::new());
        while !bytes.0.is_empty() {
            let entry = entries::next(&mut bytes).ok()?;
            if entry.number == 1 && entry.wire_type == SIZED {
                let name = FileDescriptorProto::decode(entry.payload).ok()?.name;
                let name = name.filter(|name| Self::is_name(name))?;
                files.push(Self { name, text: BASE64_STANDARD.encode(entry.payload) });
            }
        }
        (!files.is_empty()).then_some(files)
    }

    /// The file of a set that has the `wanted` message, or else the one that no other imports.
    pub fn choose<'a>(set: &'a [Self], wanted: Option<&str>) -> Result<&'a Self, String> {
        let descriptors = Vec::from_iter(set.iter().map(Self::descriptor));
        let (mut owners, mut unused) = (BTreeMap::new(), Vec::new());
        for (file, descriptor) in set.iter().zip(&descriptors) {
            if is_built_in(&file.name) {
                continue;
            }
            let mut names = Vec::new();
            add_message_names(descriptor.package(), &descriptor.message_type, &mut names);
            owners.extend(names.into_iter().map(|name| (name, file)));
            if descriptors.iter().all(|other| !other.dependency.contains(&file.name)) {
                unused.push(file);
            }
        }
        if let (None, [only]) = (wanted, &unused[..]) {
            return Ok(only);
        }
        let names = Vec::from_iter(owners.keys().map(String::as_str));
        Ok(owners[choose_message(wanted, &names)?])
    }

    /// Itself, with all that it imports.
    pub fn link(&self, open: OpenImport<'_>) -> Result<Arc<SchemaDocument>, String> {
        Linker { open, linked: BTreeMap::new() }.link(self)
    }

    /// Empty if it has a mistake, which compiling it then names.
    fn descriptor(&self) -> FileDescriptorProto {
        let file = check_nesting(&self.text).ok().and_then(|()| open_text("", &self.text).ok());
        file.map(FileDescriptorProto::from).unwrap_or_default()
    }
}

impl Linker<'_> {
    fn link(&mut self, file: &ProtoFile) -> Result<Arc<SchemaDocument>, String> {
        let descriptor = file.descriptor();
        if descriptor.syntax() == "editions" {
            return Err(USES_EDITIONS.into());
        }
        let mut references = Vec::new();
        for name in descriptor.dependency {
            if let Some(document) = self.import(&name, &file.name)? {
                references.push(Reference { name, registered_as: None, document });
            }
        }
        Ok(SchemaDocument { format: Format::Protobuf, text: file.text.clone(), references }.into())
    }

    /// `None` for a file that inlay has itself.
    fn import(&mut self, name: &str, user: &str) -> Result<Option<Arc<SchemaDocument>>, String> {
        if is_built_in(name) {
            return Ok(None);
        }
        if let Some(known) = self.linked.get(name) {
            let circle = || format!("`{name}` imports itself, by way of `{user}`");
            return known.clone().ok_or_else(circle).map(Some);
        }
        let text = match (self.open)(name)? {
            Some(text) => text,
            None if imports::text(name).is_some() => return Ok(None),
            None => {
                return Err(format!(
                    "`{user}` imports `{name}`, which is not found; put it beside the file, add the directory that it starts from to schema.include, or make a descriptor set with --include_imports"
                ));
            }
        };
        if self.linked.len() == MAX_REFERENCES {
            return Err(format!("it imports over {MAX_REFERENCES} files"));
        }
        self.linked.insert(name.to_owned(), None);
        let document = self.link(&ProtoFile { name: name.to_owned(), text })?;
        self.linked.insert(name.to_owned(), Some(document.clone()));
        Ok(Some(document))
    }
}

/// Every compiler brings Google's well-known types.
fn is_built_in(name: &str) -> bool {
    GoogleFileResolver::new().open_file(name).is_ok()
}

fn add_message_names(scope: &str, messages: &[DescriptorProto], names: &mut Vec<String>) {
    for message in messages {
        if !message.options.as_ref().is_some_and(|options| options.map_entry()) {
            let name = format!("{scope}.{}", message.name()).trim_start_matches('.').to_owned();
            add_message_names(&name, &message.nested_type, names);
            names.push(name);
        }
    }
}

/// The one of these full names that `wanted` stands for. It may leave out the package.
pub fn choose_message<'a>(wanted: Option<&str>, names: &[&'a str]) -> Result<&'a str, String> {
    let one_of = |names: &[&str]| {
        let shown = names.iter().take(MOST_MESSAGES_NAMED).map(|name| format!("`{name}`"));
        let more = if names.len() > MOST_MESSAGES_NAMED { ", …" } else { "" };
        format!("name one of {}{more}", Vec::from_iter(shown).join(", "))
    };
    if names.is_empty() {
        return Err(
            "schema.file defines no message; name the file that defines the records' message"
                .into(),
        );
    }
    let Some(wanted) = wanted.map(|name| name.trim_start_matches('.')) else {
        return Err(format!("is required, since there are several messages; {}", one_of(names)));
    };
    if let Some(exact) = names.iter().find(|name| **name == wanted) {
        return Ok(exact);
    }
    let ending = format!(".{wanted}");
    match &Vec::from_iter(names.iter().copied().filter(|name| name.ends_with(&ending)))[..] {
        [only] => Ok(only),
        [] => {
            let mut fix = did_you_mean(wanted, names.iter().copied());
            if fix.is_empty() {
                fix = format!("; {}", one_of(names));
            }
            Err(format!("schema.file defines no message `{wanted}`{fix}"))
        }
        several => Err(format!("several messages are called `{wanted}`; {}", one_of(several))),
    }
}

/// The source of all the files that a compiler needs for a schema. Its own comes last, as `own_name`.
pub fn print_files(document: &SchemaDocument, own_name: &str) -> Result<Vec<ProtoFile>, String> {
    let (source, _) = ProtoSource::parse(document)?;
    let documents = BTreeMap::from_iter(document.with_references(ROOT_FILE));
    let mut files = Vec::new();
    for file in source.file.parent_pool().files().filter(|file| !is_built_in(file.name())) {
        let name = file.name();
        let text = match documents.get(name) {
            Some(own) if as_descriptor(&own.text).is_none() => own.text.clone(),
            _ => source.print_file(name).unwrap_or_default(),
        };
        let name = if name == ROOT_FILE { own_name } else { name };
        files.push(ProtoFile { name: name.to_owned(), text: format!("{}\n", text.trim_end()) });
    }
    Ok(files)
}

/// `text` is a file's source, or its descriptor in Base64.
pub fn with_comment(text: &str, comment: &str) -> String {
    let Some(mut descriptor) = as_descriptor(text) else {
        return format!("{text}\n// {comment}\n");
    };
    let location = Location { trailing_comments: Some(comment.into()), ..Location::default() };
    let source_code_info = Some(SourceCodeInfo { location: vec![location] });
    descriptor
        .extend(FileDescriptorProto { source_code_info, ..Default::default() }.encode_to_vec());
    BASE64_STANDARD.encode(descriptor)
}
