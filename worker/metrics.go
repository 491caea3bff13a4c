package worker

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics counts what one worker has done.
type metrics struct {
	// Operations is labelled by operation and outcome, Compensations by operation, and Turns and Loads by memory.
	Operations    *prometheus.HistogramVec
	Compensations *prometheus.CounterVec
	Turns         *prometheus.CounterVec
	Loads         *prometheus.CounterVec
	Handler       http.Handler
}

// newMetrics returns metrics in a registry of their own.
func newMetrics(bytesStored func() int64) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "respawn_stored_bytes_total", Help: "Bytes written to the bucket."},
		func() float64 { return float64(bytesStored()) })
	return &metrics{
		Operations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "respawn_operation_seconds", Help: "Time from an operation's start to its end.",
			Buckets: prometheus.ExponentialBuckets(0.05, 2, 16),
		}, []string{"operation", "outcome"}),
		Compensations: counter("respawn_compensations_total", "Operations that failed and were undone.", "operation"),
		Turns:         counter("respawn_turns_total", "Turns, by how the agent knew the earlier ones.", "memory"),
		Loads:         counter("respawn_loads_total", "Conversations loaded by a lifecycle operation.", "memory"),
		Handler:       promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
	}
}
