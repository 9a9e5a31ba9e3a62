package relayd

import (
	"io"
	"net/http"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	registry   *prometheus.Registry
	admissions *prometheus.CounterVec
}

func newMetrics(g *gate, peers network.Network) *metrics {
	m := &metrics{prometheus.NewRegistry(), prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "hesper_relay_admission_requests_total", Help: "Admission requests, by outcome.",
	}, []string{"outcome"})}
	gauge := func(name, help string, read func() int) prometheus.Collector {
		return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	connected := func(members bool) func() int {
		return func() (count int) {
			for _, id := range peers.Peers() {
				if g.isMember(id) == members {
					count++
				}
			}
			return count
		}
	}
	m.registry.MustRegister(m.admissions,
		gauge("hesper_relay_members", "Machines that are admitted.", g.memberCount),
		gauge("hesper_relay_members_connected", "Members that are connected.", connected(true)),
		gauge("hesper_relay_strangers_connected", "Other peers that are connected.", connected(false)),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) count(outcome string) { m.admissions.WithLabelValues(outcome).Inc() }

// Status serves /healthz and Prometheus's /metrics. It has no access control:
// keep it off the public network.
func (s *Server) Status() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := s.store.read(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		} else if len(s.host.Network().ListenAddresses()) == 0 {
			http.Error(w, "not listening", http.StatusServiceUnavailable)
		} else {
			_, _ = io.WriteString(w, "ok\n")
		}
	})
	return mux
}
