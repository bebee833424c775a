//! Why records could not be written, and so what the pipeline does next.

use anyhow::anyhow;

use crate::kafka::seam::{Code, ProducerError};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// The producer cannot be trusted any more. A new one starts again from what is committed.
    #[error("{0}")]
    Restart(String),
    /// As `Restart`, and the cause is some record among those that were sent.
    #[error("{}", .0.reason)]
    Refused(BrokerRefusal),
    /// As `Restart`, and the group does not know this worker.
    #[error("the group has dropped this worker")]
    UnknownMember,
    /// As `Restart`, after a pause, since a new producer does no better until IAM allows the write.
    #[error("{0}")]
    Forbidden(String),
    /// Restart if the topics turn out to have changed, and otherwise stop.
    #[error("{0}")]
    StaleTopics(anyhow::Error),
    /// No retry will help. What was sent before is sound.
    #[error("{0}")]
    Stop(anyhow::Error),
}

#[derive(Clone, Debug, PartialEq)]
pub struct BrokerRefusal {
    pub reason: String,
    pub is_about_size: bool,
    /// If it is known.
    pub topic: Option<String>,
}

impl WriteError {
    /// A broker that aborts a transaction for its age fences the producer, just as another worker does.
    pub fn of(error: ProducerError, transactional_id: &str, may_have_timed_out: bool) -> Self {
        let ProducerError { code, reason, topic } = error;
        let named = topic.as_ref().map_or("a topic".to_owned(), |name| format!("`{name}`"));
        let stop = |fix: &str| {
            Self::Stop(anyhow!("the brokers refuse this worker's writes: {reason}; {fix}"))
        };
        let refused = |code: Code, is_about_size| {
            Self::Refused(BrokerRefusal { reason: code.to_string(), is_about_size, topic })
        };
        match code {
            Some(Code::Fenced | Code::ProducerFenced) if !may_have_timed_out => {
                Self::Stop(anyhow!(
                    "this worker was fenced by another with the transactional id `{transactional_id}`; give each worker its own kafka.instance"
                ))
            }
            Some(code @ (Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)) => {
                refused(code, true)
            }
            Some(code @ (Code::InvalidRecord | Code::InvalidTimestamp)) => refused(code, false),
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                stop(&format!("grant Write on {named}"))
            }
            Some(Code::TransactionalIdAuthorizationFailed) => {
                stop(&format!("grant Write on the transactional id `{transactional_id}`"))
            }
            Some(Code::UnknownMemberId) => Self::UnknownMember,
            Some(Code::UnsupportedFeature) => stop("use brokers that offer this"),
            Some(Code::GroupAuthorizationFailed) => stop("grant Read on kafka.group"),
            Some(Code::InvalidTransactionTimeout) => {
                stop("lower kafka.producer.transaction.timeout.ms")
            }
            Some(Code::PolicyViolation) => {
                stop(&format!("ask the brokers' operator which policy or quota guards {named}"))
            }
            Some(Code::UnsupportedCompressionType | Code::UnsupportedForMessageFormat) => stop(
                "set kafka.producer.compression.type to `gzip` or `none`, as Azure Event Hubs needs",
            ),
            _ => Self::Restart(reason),
        }
    }
}
