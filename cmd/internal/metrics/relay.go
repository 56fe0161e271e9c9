package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
)

// NewRelay collects a relay's counters.
func NewRelay(server *relay.Server) prometheus.Collector {
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		s := server.Stats()
		for _, r := range []reading{
			{"sessions", "Ports that are lent out.", float64(s.Sessions)},
			{"visitors", "Addresses that use those ports.", float64(s.Visitors)},
			{"registrations_total", "Ports lent.", float64(s.Registered)},
			{"refusals_total", "Registrations turned down.", float64(s.Refused)},
			{"expirations_total", "Ports taken back from silent hosts.", float64(s.Expired)},
			{"forwarded_packets_total", "Datagrams forwarded, both ways.", float64(s.Packets)},
			{"forwarded_bytes_total", "Bytes forwarded, both ways.", float64(s.Bytes)},
			{"limited_packets_total", "Datagrams dropped for exceeding the rate.", float64(s.Limited)},
			{"challenges_total", "Challenges sent to addresses that were not proved yet.", float64(s.Challenges)},
			{"stun_requests_total", "STUN requests answered.", float64(s.STUN)},
		} {
			metrics <- r.metric("p2pnet_relay_")
		}
	})
}
