//! Compiles the `output` section.

use anyhow::ensure;

use super::{Notes, check_target_under_each, long_form, overwrite, predicates, write_mode};
use crate::config::{self, ExpressionText, ShortOrLong};
use crate::record::path::{Context, RecordPath, Target};
use crate::rules::NewField;
use crate::rules::output::{Output, RouteRule};
use crate::rules::set::SetRule;

/// `None` if it does nothing that depends on a record's value.
pub fn compile(
    written: config::Output,
    mut notes: Notes<'_>,
    context: Context<'_>,
) -> Option<Output> {
    let mut headers = Vec::new();
    for (name, expression) in written.headers {
        let path = notes.note(&format!("headers.{name}"), header(&name, &expression.0, context));
        headers.extend(path.map(|path| (name.into(), path)));
    }
    let output = Output {
        set: notes.list("set", written.set.0, |entry, _| set_rule(entry, context)),
        remove: notes.list("remove", written.remove.0, |path, _| removal(&path, context)),
        key: written.key.and_then(|path| notes.note("key", RecordPath::parse(&path, context))),
        headers,
        routes: notes.list("routes", written.routes.0, |route, _| {
            Ok(RouteRule {
                when: predicates(&route.when, context)?,
                topic: route.topic,
                also: route.also.0,
            })
        }),
    };
    if let Some(position) =
        output.routes.iter().position(|route| route.when.is_empty() && !route.also)
        && position + 1 < output.routes.len()
    {
        let message = "has no `when`, so it takes every record and the routes below get none; add `when` or `also: true`";
        notes.problems.warn(format!("output.routes[{position}]"), message);
    }
    (output.paths().next().is_some() || !output.routes.is_empty()).then_some(output)
}

fn set_rule(entry: ShortOrLong<config::SetEntry>, context: Context<'_>) -> anyhow::Result<SetRule> {
    let expand =
        |from, to| config::SetEntry { from: ExpressionText(from), to, ..Default::default() };
    let written = long_form(entry, "EXPRESSION => PATH", expand)?;
    let each = written.each.as_deref().map(|path| RecordPath::parse_selector(path, context));
    let each = each.transpose()?;
    let context = Context { each: written.each.as_deref(), ..context };
    let from = RecordPath::parse(&written.from.0, context)?;
    let to = Target::parse(&written.to, context)?;
    let gives_array = from.may_select_several();
    ensure!(
        !gives_array || !to.is_whole_object(),
        "only an object can be merged into `{to}`, and `{from}` gives an array; write it to a field"
    );
    let when = predicates(&written.when, context)?;
    let mode = write_mode(written.mode, &to)?;
    check_target_under_each(&to, mode, context)?;
    Ok(SetRule {
        each,
        takes_scalars: to.is_whole_object()
            || when.iter().chain([&from]).any(RecordPath::reads_current_value),
        cost_of_writing: Target::cost_of_writing([&to].into_iter()),
        when,
        mode,
        overwrite: overwrite(written.overwrite),
        field: NewField::new(written.r#type.as_deref(), written.number)?,
        from,
        gives_array,
        to,
    })
}

fn removal(path: &str, context: Context<'_>) -> anyhow::Result<RecordPath> {
    let path = RecordPath::parse_selector(path, context)?;
    ensure!(
        !path.is_whole_object(),
        "`{path}` is the whole record; name a field, or all of them with `/*`"
    );
    Ok(path)
}

fn header(name: &str, expression: &str, context: Context<'_>) -> anyhow::Result<RecordPath> {
    ensure!(
        !name.is_empty() && !name.contains('\0'),
        "a header's name cannot be empty or hold a zero byte"
    );
    Ok(RecordPath::parse(expression, context)?)
}
