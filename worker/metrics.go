package worker

import (
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/uber-go/tally/v4"
	tallyprometheus "github.com/uber-go/tally/v4/prometheus"
	"go.temporal.io/sdk/client"
	sdktally "go.temporal.io/sdk/contrib/tally"
)

// metrics has respawn's own metrics and those of Temporal's SDK, in a registry of their own.
type metrics struct {
	registry      *prometheus.Registry
	operations    *prometheus.HistogramVec
	compensations *prometheus.CounterVec
	turns         *prometheus.CounterVec
	loads         *prometheus.CounterVec
	// sdk is for the Temporal client, and stopSDK ends the goroutine that feeds the registry from it.
	sdk     client.MetricsHandler
	stopSDK io.Closer
}

func newMetrics(bytesStored func() int64, log *slog.Logger) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.addOwn(bytesStored)
	m.addSDK(log)
	return m
}

func (m *metrics) addOwn(bytesStored func() int64) {
	factory := promauto.With(m.registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m.compensations = counter("respawn_compensations_total", "Operations that failed and were undone.", "operation")
	m.turns = counter("respawn_turns_total", "Turns, by how the agent knew the earlier ones.", "memory")
	m.loads = counter("respawn_loads_total", "Conversations loaded by a lifecycle operation.", "memory")
	m.operations = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "respawn_operation_seconds",
		Help:    "Time from an operation's start to its end.",
		Buckets: prometheus.ExponentialBuckets(0.05, 2, 16),
	}, []string{"operation", "outcome"})
	stored := prometheus.CounterOpts{Name: "respawn_stored_bytes_total", Help: "Bytes written to the bucket."}
	factory.NewCounterFunc(stored, func() float64 { return float64(bytesStored()) })
}

// addSDK names the SDK's metrics as Temporal's documentation and dashboards do.
func (m *metrics) addSDK(log *slog.Logger) {
	reporter := tallyprometheus.NewReporter(tallyprometheus.Options{
		Registerer:       m.registry,
		DefaultTimerType: tallyprometheus.HistogramTimerType,
		OnRegisterError:  func(err error) { log.Warn("one of Temporal's metrics is left out", "error", err) },
	})
	scope, closer := tally.NewRootScope(tally.ScopeOptions{
		CachedReporter:         reporter,
		Separator:              tallyprometheus.DefaultSeparator,
		SanitizeOptions:        &sdktally.PrometheusSanitizeOptions,
		OmitCardinalityMetrics: true,
	}, time.Second)
	m.sdk = sdktally.NewMetricsHandler(sdktally.NewPrometheusNamingScope(scope))
	m.stopSDK = closer
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
