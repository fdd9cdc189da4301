//! The console in Chromium, and notifications as other people's software receives them.

use crate::outside_mcp::node_tests;

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn the_inbox_and_a_gates_page_take_answers() {
    node_tests("console/inbox.test.js");
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn runs_are_found_inspected_and_mended() {
    node_tests("console/runs.test.js");
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn workflows_are_reviewed_and_settings_changed() {
    node_tests("console/settings.test.js");
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn every_page_fits_and_is_accessible() {
    node_tests("console/looks.test.js");
}

#[test]
#[ignore = "needs Chromium and Node.js; .ci/run installs them"]
fn a_team_signs_in_through_a_real_provider_and_with_tokens() {
    node_tests("console/team.test.js");
}

#[test]
#[ignore = "needs ntfy and Node.js; .ci/run installs them"]
fn ntfy_and_the_standard_webhooks_library_take_notifications() {
    node_tests("notify/receivers.test.js");
}
