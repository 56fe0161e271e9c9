// Package metrics serves /metrics and /healthz for a host or a relay. No label is ever made of a peer's text.
package metrics

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/p2pnet/p2pnet/cmd/internal/problem"
	"github.com/p2pnet/p2pnet/cmd/internal/ui"
)

const (
	maxConnections = 64
	patience       = 10 * time.Second // with a client
)

// An Endpoint is the port of --metrics.
type Endpoint struct {
	listener net.Listener
	server   http.Server
}

type listeningEvent struct {
	Address string `json:"address"`
	URL     string `json:"url"`
}

// Listen takes PORT or :PORT, which are on loopback, or HOST:PORT.
func Listen(address string) (*Endpoint, error) {
	full := strings.TrimSpace(address)
	if !strings.Contains(full, ":") {
		full = ":" + full
	}
	host, port, splitErr := net.SplitHostPort(full)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		return nil, problem.Usagef("--metrics takes a port, or an address such as 127.0.0.1:9100, not %q", address)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, problem.Hint(fmt.Errorf("cannot serve the metrics: %w", err), "choose another port, or an address that this machine has")
	}
	return &Endpoint{listener: listener}, nil
}

// Serve says where it listens, and answers in the background until Close.
func (e *Endpoint) Serve(collector prometheus.Collector, health func() error, out *ui.Output) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := health(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // the client may have gone
	})
	e.server = http.Server{Handler: routes, ReadHeaderTimeout: patience, ReadTimeout: patience, WriteTimeout: patience, MaxHeaderBytes: 16 << 10}
	go func() { _ = e.server.Serve(netutil.LimitListener(e.listener, maxConnections)) }() // it ends at Close

	address := e.listener.Addr().String()
	url := "http://" + address + "/metrics"
	out.Event("metrics", listeningEvent{address, url}, ui.Sprintf("Metrics: %s", url))
}

// Close closes the port and its connections.
func (e *Endpoint) Close() {
	_, _ = e.server.Close(), e.listener.Close() // one of them finds the port closed
}

// A reading is one value of a metric without labels.
type reading struct {
	name, help string
	value      float64
}

// metric makes a counter of a name that ends in _total, and a gauge of any other.
func (r reading) metric(prefix string) prometheus.Metric {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(r.name, "_total") {
		kind = prometheus.CounterValue
	}
	return prometheus.MustNewConstMetric(prometheus.NewDesc(prefix+r.name, r.help, nil, nil), kind, r.value)
}
