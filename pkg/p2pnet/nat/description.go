package nat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/huin/goupnp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

const (
	descriptionTimeout = 3 * time.Second
	maxDocument        = 1 << 20
	maxServices        = 8
)

// connectionServices are the kinds of WAN connection, best first. They share the calls for port mapping.
var connectionServices = []string{
	"urn:schemas-upnp-org:service:WANIPConnection:2",
	"urn:schemas-upnp-org:service:WANIPConnection:1",
	"urn:schemas-upnp-org:service:WANPPPConnection:1",
}

// serviceRank is -1 for a service that maps no ports.
func serviceRank(kind string) int {
	return slices.IndexFunc(connectionServices, func(known string) bool { return strings.EqualFold(known, strings.TrimSpace(kind)) })
}

// A upnpService is where a router takes the calls of one connection.
type upnpService struct {
	kind    string
	control url.URL
}

// A upnpSearch is what a search found.
type upnpSearch struct {
	services  []upnpService
	unusable  error   // why a router that answered is not among them
	obstacles []error // why some networks were not searched
}

func findUPnP(ctx context.Context, s *p2pnet.Session, h home) (found upnpSearch) {
	router, _ := h.router() // without one, any device will do
	locations, obstacles := searchSSDP(ctx, s, h, router)
	if len(locations) == 0 && ctx.Err() == nil { // routers can be slow
		locations, obstacles = searchSSDP(ctx, s, h, router)
	}
	found.obstacles = obstacles
	for _, location := range locations {
		services, err := describe(ctx, h, location)
		if err != nil && found.unusable == nil {
			found.unusable = fmt.Errorf("a router answered, but its description at %q is of no use: %w", location, err)
		}
		found.services = append(found.services, services...)
	}
	found.services = found.services[:min(len(found.services), maxServices)]
	return found
}

func describe(ctx context.Context, h home, location *url.URL) ([]upnpService, error) {
	ctx, cancel := context.WithTimeout(ctx, descriptionTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, err
	}
	answer, err := (&http.Client{Transport: asUTF8{h}}).Do(request)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // without the URL, which the caller names
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP status %d", answer.StatusCode)
	}
	return parseDescription(answer.Body, location)
}

func parseDescription(document io.Reader, location *url.URL) (services []upnpService, err error) {
	decoder := xml.NewDecoder(document)
	decoder.Strict = false // a maker's name may have a bare ampersand
	var root goupnp.RootDevice
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	base, err := location.Parse(strings.TrimSpace(root.URLBaseStr))
	if err != nil {
		return nil, err
	}
	root.Device.VisitServices(func(service *goupnp.Service) {
		control, err := base.Parse(strings.TrimSpace(service.ControlURL.Str))
		if rank := serviceRank(service.ServiceType); rank >= 0 && err == nil {
			services = append(services, upnpService{connectionServices[rank], *control})
		}
	})
	if len(services) == 0 {
		return nil, errors.New("it has no service that maps ports")
	}
	slices.SortStableFunc(services, func(a, b upnpService) int { return serviceRank(a.kind) - serviceRank(b.kind) })
	return services, nil
}

// asUTF8 bounds a router's XML answers, and makes them readable whatever their encoding.
type asUTF8 struct{ http.RoundTripper }

func (t asUTF8) RoundTrip(request *http.Request) (*http.Response, error) {
	answer, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	document, err := io.ReadAll(io.LimitReader(answer.Body, maxDocument+1))
	if err != nil {
		return nil, err
	}
	if len(document) > maxDocument {
		return nil, errors.New("the answer is over 1 MiB")
	}
	answer.Body = io.NopCloser(bytes.NewReader(toUTF8(document)))
	return answer, nil
}

var xmlDeclaration = regexp.MustCompile(`^\s*<\?xml[^>]*>`)

// toUTF8 replaces what is not valid, and ignores the declared encoding, which is often wrong.
// That garbles only the router's name and the like: all that matters here is in ASCII.
func toUTF8(document []byte) []byte {
	document, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), document) // it replaces, and never fails
	return bytes.Map(func(r rune) rune {
		if r < ' ' || r == 0xfffe || r == 0xffff { // XML forbids these, but for white space
			return ' '
		}
		return r
	}, xmlDeclaration.ReplaceAll(document, nil))
}
