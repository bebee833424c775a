//! The `aws` settings, of a Kafka cluster and of the search cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Problems;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Aws {
    /// The MSK cluster is in this region.
    /// See `docs/guides/aws.md#amazon-msk`.
    pub region: String,
    /// inlay assumes this IAM role.
    /// See `docs/guides/aws.md#credentials`.
    pub role_arn: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchAws {
    /// The domain or collection is in this region.
    /// See `docs/guides/aws.md#amazon-opensearch-service`.
    pub region: String,
    /// inlay assumes this IAM role.
    /// See `docs/guides/aws.md#credentials`.
    pub role_arn: Option<String>,
    /// Use `es` for a domain of Amazon OpenSearch Service, and `aoss` for OpenSearch Serverless.
    /// See `docs/guides/aws.md#opensearch-serverless`.
    #[serde(default)]
    pub service: AwsService,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AwsService {
    #[default]
    Es,
    Aoss,
}

impl AwsService {
    pub fn name(self) -> &'static str {
        match self {
            Self::Es => "es",
            Self::Aoss => "aoss",
        }
    }
}

impl Aws {
    /// MSK and Serverless refuse a wrong region with no reason, so it is compared with `hosts`.
    pub fn validate(&self, key: &str, hosts: &[&str], problems: &mut Problems) {
        let region = &self.region;
        let mut regions = hosts.iter().filter_map(|host| Some(Endpoint::of(host)?.region));
        if !is_region(region) {
            let message = format!("`{region}` is not a region; write one such as `eu-west-1`");
            problems.add(format!("{key}.region"), message);
        } else if let Some(other) = regions.find(|other| other != region) {
            let message =
                format!("is `{region}`, but the address is in `{other}`; use that region");
            problems.add(format!("{key}.region"), message);
        }
        if self.role_arn.as_ref().is_some_and(|arn| !is_role(arn)) {
            problems.add(
                format!("{key}.role_arn"),
                "is not the ARN of a role; write it as `arn:aws:iam::123456789012:role/inlay`",
            );
        }
    }
}

impl SearchAws {
    pub fn without_service(&self) -> Aws {
        Aws { region: self.region.clone(), role_arn: self.role_arn.clone() }
    }

    pub fn validate(&self, key: &str, hosts: &[&str], problems: &mut Problems) {
        self.without_service().validate(key, hosts, problems);
        let mut services = hosts.iter().filter_map(|host| Endpoint::of(host)?.service);
        if let Some(other) = services.find(|other| *other != self.service) {
            let (service, other) = (self.service.name(), other.name());
            let message =
                format!("is `{service}`, but the address belongs to `{other}`; use that service");
            problems.add(format!("{key}.service"), message);
        }
    }
}

/// What a host name that AWS gave out says about its server.
struct Endpoint<'h> {
    region: &'h str,
    /// `None` for a broker.
    service: Option<AwsService>,
}

impl<'h> Endpoint<'h> {
    fn of(host: &'h str) -> Option<Self> {
        let labels = Vec::from_iter(host.trim_end_matches(".cn").split('.'));
        let (region, service) = match labels[..] {
            [.., region, "es", "amazonaws", "com"] | [.., "aos", region, "on", "aws"] => {
                (region, Some(AwsService::Es))
            }
            [.., region, "aoss", "amazonaws", "com"] => (region, Some(AwsService::Aoss)),
            [.., "kafka" | "kafka-serverless", region, "amazonaws", "com"] => (region, None),
            _ => return None,
        };
        is_region(region).then_some(Self { region, service })
    }
}

fn is_region(text: &str) -> bool {
    let Some((name, number)) = text.rsplit_once('-') else { return false };
    name.contains('-')
        && name.chars().all(|letter| letter.is_ascii_lowercase() || letter == '-')
        && number.parse::<u8>().is_ok()
}

fn is_role(arn: &str) -> bool {
    let parts = Vec::from_iter(arn.split(':'));
    matches!(parts[..], ["arn", _, "iam", "", _, name] if name.starts_with("role/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(region: &str, role_arn: Option<&str>, host: &str) -> Vec<String> {
        let role_arn = role_arn.map(String::from);
        let aws = SearchAws { region: region.into(), role_arn, service: AwsService::Es };
        let mut problems = Problems::default();
        aws.validate("aws", &[host], &mut problems);
        problems.errors.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn the_region_must_be_that_in_an_address_of_aws() {
        for (host, region) in [
            ("search-eu-west-1-abc.us-east-2.es.amazonaws.com", "us-east-2"),
            ("vpc-shop-abc.aos.us-gov-west-1.on.aws", "us-gov-west-1"),
            ("b-1.shop.abc.c2.kafka.cn-north-1.amazonaws.com.cn", "cn-north-1"),
            ("boot-abc.c1.kafka-serverless.us-east-2.amazonaws.com", "us-east-2"),
        ] {
            assert_eq!(errors(region, None, host), [""; 0]);
            let error = format!(
                "aws.region: is `eu-west-1`, but the address is in `{region}`; use that region"
            );
            assert_eq!(errors("eu-west-1", None, host), [error]);
        }
        assert_eq!(errors("eu-west-1", None, "search.us-east-2.example"), [""; 0]);
    }

    #[test]
    fn a_collection_needs_its_own_service() {
        assert_eq!(
            errors("eu-west-1", None, "abc.eu-west-1.aoss.amazonaws.com"),
            ["aws.service: is `es`, but the address belongs to `aoss`; use that service"]
        );
    }

    #[test]
    fn a_zone_is_no_region_and_a_user_is_no_role() {
        for region in ["", "eu-west-1a", "EU-WEST-1", "Ireland", "eu-1", "a/b-c-1"] {
            assert!(errors(region, None, "")[0].contains("is not a region"), "{region}");
        }
        for arn in ["inlay", "arn:aws:iam::1:user/inlay", "arn:aws:sts::1:assumed-role/inlay/a"] {
            assert!(errors("eu-west-1", Some(arn), "")[0].starts_with("aws.role_arn: "), "{arn}");
        }
        assert_eq!(errors("cn-north-1", Some("arn:aws-cn:iam::1:role/a/b"), ""), [""; 0]);
    }
}
