//! The tests that every back end must pass, made through the service. Internal to Flowstate, and never published.
//!
//! A back end's own tests invoke [`backend_contract!`] with a way to make a fresh one.
#![allow(clippy::unwrap_used, missing_docs, reason = "these functions are tests")]

pub mod approvals;
mod client;
pub mod listing;
pub mod operations;
pub mod recovery;
pub mod runs;
pub mod saved;
pub mod schedules;
pub mod settings;
pub mod signals;
pub mod state;
pub mod submission;
mod work;

pub use client::{Client, eventually, file};
pub use work::Work;

/// Declares one test for each clause of the contract.
///
/// `$fresh` is an async function from `Tasks` to an empty back end that executes with them, and a guard to keep.
/// An attribute before it goes on each test.
#[macro_export]
macro_rules! backend_contract {
    ($(#[$attribute:meta])? $fresh:path) => {
        $crate::backend_contract!(@tests [$($attribute)?] $fresh:
            runs::a_run_completes_and_can_be_read
            runs::an_awaited_run_is_shown_as_a_later_read_shows_it
            runs::a_failed_run_compensates_and_keeps_its_steps
            runs::cancel_stops_tasks_and_compensates
            runs::terminate_compensates_nothing
            runs::a_busy_run_is_cancelled_and_holds_up_no_other
            runs::the_timeline_tells_what_happened
            runs::sensitive_values_are_withheld_everywhere
            runs::another_tenants_run_looks_missing
            signals::a_gate_is_reported_and_answered
            signals::early_signals_wait_in_order
            signals::a_named_gate_takes_one_answer
            signals::a_refused_signal_says_why
            signals::signal_with_start_makes_one_run
            signals::a_signal_that_comes_during_the_last_task_starts_the_next_run
            signals::a_signal_that_is_never_read_shows_in_the_outcome
            signals::signal_with_start_waits_for_a_run_that_is_ending
            approvals::an_unread_rejection_or_time_out_fails_the_run
            approvals::a_repeated_answer_cannot_approve_the_next_question
            approvals::a_queued_answer_cannot_approve_a_second_question
            approvals::an_answer_that_could_be_for_another_question_needs_its_gate
            approvals::a_callees_policy_guards_its_gates
            approvals::the_first_signal_of_signal_with_start_is_judged
            approvals::manual_rules_govern_schedules
            submission::a_bad_submission_starts_nothing
            submission::the_same_text_runs_the_callees_sent_with_it
            submission::a_whole_number_suits_a_float_input
            submission::a_compiled_workflow_is_checked_too
            submission::manual_starts_can_be_restricted
            submission::a_request_id_starts_one_run
            submission::an_entity_key_has_one_open_run
            listing::pages_cover_every_run_once
            listing::filters_select_runs
            schedules::a_schedule_fires_until_it_is_deleted
            schedules::a_paused_schedule_fires_only_by_hand
            schedules::each_overlap_policy_does_as_it_says
            schedules::a_backfill_runs_each_past_time
            schedules::daylight_saving_neither_loses_nor_doubles_a_firing
            schedules::a_schedule_that_is_created_again_knows_of_the_open_run
            schedules::a_failure_can_pause_a_schedule
            schedules::a_bad_schedule_is_refused
            schedules::a_compiled_schedule_is_checked_as_text_is
            schedules::a_schedule_fires_when_it_is_meant_to
            recovery::a_resumed_run_keeps_its_id_starter_and_request
            recovery::an_unknown_outcome_must_be_confirmed
            recovery::a_run_whose_entity_key_was_taken_is_not_resumed
            recovery::the_workflow_says_who_may_resume_and_the_starter_still_may_not_approve
            recovery::a_resumed_run_overlaps_no_other_of_its_schedule
            recovery::of_several_resumes_at_once_one_starts_a_run
            recovery::a_run_is_mended_with_an_edited_file_and_repeats_nothing
            recovery::a_run_is_debugged_exported_and_shown_step_by_step
            settings::a_queue_moves_on_however_a_run_ends
            settings::of_starts_that_race_for_a_key_one_wins_and_the_key_is_free_once_it_ends
            settings::a_firing_takes_its_turn_at_a_key_like_any_run
            settings::a_held_run_undoes_nothing_and_keeps_its_key_until_it_is_cancelled
            settings::a_held_run_pauses_its_schedule_and_needs_attention
            settings::latest_keeps_only_the_newest_that_waits
            settings::a_second_run_is_rejected_joins_or_takes_over
            settings::runs_are_listed_by_a_label_that_comes_from_their_inputs_unless_that_is_sensitive
            settings::allow_guards_starting_and_debugging
            state::a_key_lasts_from_run_to_run_within_its_workflow_and_tenant
            state::writes_that_race_each_get_a_version_of_their_own
            state::a_large_value_is_written_again_and_again
            saved::a_changed_text_is_the_next_version_and_runs_by_name
            saved::saving_keeps_the_schedule_in_step_with_the_text
            operations::each_event_waits_in_the_outbox_until_it_has_been_sent
            operations::a_question_that_was_answered_is_not_sent
            operations::the_status_and_the_listings_show_what_needs_attention
            operations::a_tenant_at_its_limit_of_open_runs_starts_no_more_in_any_way
        );
    };
    (@tests $attribute:tt $fresh:path: $($module:ident::$test:ident)*) => {
        $($crate::backend_contract!(@test $attribute $fresh: $module::$test);)*
    };
    (@test [$($attribute:meta)?] $fresh:path: $module:ident::$test:ident) => {
        $(#[$attribute])?
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            let work = $crate::Work::default();
            let (backend, _guard) = $fresh(work.tasks()).await;
            $crate::$module::$test($crate::Client::new(backend, work)).await;
        }
    };
}
