//! Asks for one key the plain way and keeps the details, for `inlay explain`.

use serde_json::Value;

use super::failure::Failure;
use super::msearch::Search;
use super::page::{Hit, Verdict};
use super::plan::Plan;
use super::source::Source;
use crate::record::json;
use crate::rules::Answer;

pub struct Inspection {
    /// `None` if nothing was sent.
    pub query: Option<Value>,
    pub hits: Vec<String>,
    /// Why there was no hit.
    pub reasons: Vec<String>,
    pub answer: Answer,
}

impl Source {
    pub async fn inspect(&self, key: &str) -> anyhow::Result<Inspection> {
        let lookup = &*self.lookup;
        let unsent = |answer, reason: String| Inspection {
            query: None,
            hits: Vec::new(),
            reasons: vec![reason],
            answer,
        };
        let Some(plan) = self.plan().await? else {
            return Ok(unsent(Answer::Miss, "the index or a field does not exist yet".into()));
        };
        let query = match plan.search_for(lookup, key) {
            Ok(query) => query,
            Err(rejection) => {
                return Ok(unsent(rejection.into(), "the key cannot be asked for".into()));
            }
        };
        let (answer, hits, reasons) =
            match self.client.send_one(Search::new(&lookup.index, &query)).await {
                Verdict::Complete(page) if page.hits.is_empty() => {
                    (Answer::Miss, Vec::new(), self.reasons_for_miss(&plan, key).await?)
                }
                Verdict::Complete(page) => {
                    page.check_sources(lookup)?;
                    (page.answer(lookup), page.hits.iter().map(describe).collect(), Vec::new())
                }
                Verdict::Refused(error) => {
                    (plan.refusal(lookup, &error).into(), Vec::new(), vec![error.reason])
                }
                Verdict::Failed(failure) => return Err(failure.into()),
            };
        Ok(Inspection { query: Some(query), hits, reasons, answer })
    }

    async fn reasons_for_miss(&self, plan: &Plan, key: &str) -> anyhow::Result<Vec<String>> {
        let lookup = &*self.lookup;
        let mut reasons = Vec::new();
        for (position, (coordinate, field)) in
            lookup.coordinates.iter().zip(&plan.fields).enumerate()
        {
            if !self.finds_any(&plan.search_by(lookup, key, &[position])).await? {
                reasons.push(format!(
                    "{} finds nothing by itself in {}",
                    coordinate.path,
                    field.describe()
                ));
            }
        }
        if reasons.is_empty() {
            let all: Vec<_> = (0..lookup.coordinates.len()).collect();
            reasons.push(match self.finds_any(&plan.search_by(lookup, key, &all)).await? {
                true => "documents match the coordinates, but none of them passes `filter`".into(),
                false => {
                    "each coordinate finds documents by itself, but no document matches them all"
                        .into()
                }
            });
        }
        Ok(reasons)
    }

    async fn finds_any(&self, query: &Value) -> Result<bool, Failure> {
        match self.client.send_one(Search::new(&self.lookup.index, query)).await {
            Verdict::Complete(page) => Ok(!page.hits.is_empty()),
            Verdict::Refused(error) => Err(Failure::Passing(error.reason)),
            Verdict::Failed(failure) => Err(failure),
        }
    }
}

fn describe(hit: &Hit) -> String {
    let source = hit.source.as_ref().map(|source| format!(": {}", json::compact(source.get())));
    format!("_id {} in {}{}", hit.id, hit.index, source.unwrap_or_default())
}
