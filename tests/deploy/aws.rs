//! The chart on EKS: a service account's role, and KEDA beside MSK.

use serde_json::{Value, json};

use crate::chart::config;
use crate::helm::{self, Release};

fn with_msk() -> Value {
    let mut values = json!({"config": config("at_least_once"), "keda": {"enabled": true}});
    values["config"]["kafka"]["aws"] = json!({"region": "eu-west-1"});
    values
}

fn trigger(release: &Release) -> &Value {
    &release.object("ScaledObject")["spec"]["triggers"][0]
}

#[test]
fn the_workers_and_the_check_run_as_the_account_that_has_the_role() {
    let annotations = json!({"eks.amazonaws.com/role-arn": "arn:aws:iam::123456789012:role/inlay"});
    let mut values = with_msk();
    values["serviceAccount"] = json!({"create": true, "annotations": annotations});
    values["checkBeforeUpgrade"] = json!({"enabled": true});
    let release = Release::new(&values);
    let account = &release.object("ServiceAccount")["metadata"];
    assert_eq!(account["annotations"], annotations);
    for pod in [release.pod(), &release.object("Job")["spec"]["template"]] {
        assert_eq!(pod["spec"]["serviceAccountName"], account["name"]);
        // Without this, only root could read the token that EKS mounts.
        assert!(pod["spec"]["securityContext"]["fsGroup"].is_number());
    }
}

#[test]
fn keda_authenticates_to_msk_with_its_own_role() {
    let mut spelt_out = with_msk();
    spelt_out["config"]["kafka"]["properties"] = json!({"security.protocol": "sasl_ssl"});
    let mut from_environment = with_msk();
    from_environment["config"] = config("at_least_once");
    from_environment["env"] = json!([{"name": "INLAY__KAFKA__AWS__REGION", "value": "eu-west-1"}]);
    for values in [with_msk(), spelt_out, from_environment] {
        let release = Release::new(&values);
        for (name, value) in [
            ("tls", "enable"),
            ("sasl", "oauthbearer"),
            ("saslTokenProvider", "aws_msk_iam"),
            ("awsRegion", "eu-west-1"),
        ] {
            assert_eq!(trigger(&release)["metadata"][name], value);
        }
        let authentication = release.object("TriggerAuthentication");
        assert_eq!(authentication["spec"], json!({"podIdentity": {"provider": "aws"}}));
        let reference = &trigger(&release)["authenticationRef"];
        assert_eq!(reference["name"], authentication["metadata"]["name"]);
    }
}

#[test]
fn a_region_that_the_chart_cannot_see_is_refused_with_the_fix() {
    let mut values = with_msk();
    let from = json!({"configMapKeyRef": {"name": "a", "key": "b"}});
    values["env"] = json!([{"name": "INLAY__KAFKA__AWS__REGION", "valueFrom": from}]);
    helm::template("orders", &values, &[]).exits(1).says("keda.authenticationRef");
}
