//! What MSK's IAM policies have to allow.
//!
//! A change of a policy reaches the brokers late and one by one. So where a missing ACL stops a
//! worker, a missing action is waited for.

use super::seam::Code;

/// The fix, if the consumer's error is a missing action.
pub fn fix_for_reading(code: Code) -> Option<&'static str> {
    match code {
        Code::TopicAuthorizationFailed => {
            Some("allow kafka-cluster:DescribeTopic and kafka-cluster:ReadData on kafka.input")
        }
        Code::GroupAuthorizationFailed => {
            Some("allow kafka-cluster:DescribeGroup and kafka-cluster:AlterGroup on kafka.group")
        }
        _ => None,
    }
}

/// The fix, if the producer's error is a missing action.
pub fn fix_for_writing(code: Code) -> Option<&'static str> {
    match code {
        Code::TopicAuthorizationFailed => Some(
            "allow kafka-cluster:DescribeTopic and kafka-cluster:WriteData on each topic that the worker writes",
        ),
        Code::ClusterAuthorizationFailed => {
            Some("allow kafka-cluster:WriteDataIdempotently on the cluster")
        }
        Code::TransactionalIdAuthorizationFailed => Some(
            "allow kafka-cluster:DescribeTransactionalId and kafka-cluster:AlterTransactionalId on the ids that start with the group's name",
        ),
        // A transaction commits the group's offsets.
        _ => fix_for_reading(code),
    }
}
