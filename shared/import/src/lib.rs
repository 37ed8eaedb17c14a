//! Turns logged conversations into tasks to review.
