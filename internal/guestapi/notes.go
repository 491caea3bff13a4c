package guestapi

import (
	"fmt"
	"strings"
)

// DescribeEndedJobs tells a user or an agent of background jobs that were ended.
func DescribeEndedJobs(jobs []string) string {
	var names []string
	for _, job := range jobs[:min(len(jobs), MaxNamedJobs)] {
		names = append(names, fmt.Sprintf("%.100q", job))
	}
	if len(jobs) > len(names) {
		names = append(names, "others")
	}
	return "These background jobs were ended before they had finished: " + strings.Join(names, ", ") + "."
}

// MaxNamedJobs is how many jobs [DescribeEndedJobs] names.
const MaxNamedJobs = 5

// SystemNote is how an agent is told what has changed around it.
func SystemNote(text string) string {
	return "[A note from the system that runs your sandbox: " + text + "]\n"
}
