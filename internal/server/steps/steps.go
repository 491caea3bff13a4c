// Package steps declares the activities that workflows run: their names, inputs and results. It is
// part of the server, and does no I/O. Package activities implements each one, in a file of the same
// name as the one that declares it here.
//
// Recorded histories hold the activities' names and the JSON of these types, so neither may change.
package steps

// Activity names an activity that takes an In and returns an Out.
type Activity[In, Out any] struct{ Name string }

// Action names an activity that takes an In and has no result.
type Action[In any] struct{ Name string }
