// Package joincode turns a host's address into text that people can pass on.
//
// A code holds one IPv4 address and port in ten characters, short enough to
// read out. An [Invite] is longer, and holds what a code cannot: IPv6, several
// addresses, endpoints on Steam or Bluetooth, and the host's key. Neither contains
// '.' or ':', so they cannot be mistaken for an address.
//
// Reading is forgiving: letter case, spaces, dashes and quotes are ignored,
// and O, I and L are read as 0, 1 and 1.
package joincode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode"
)

// ErrInvalid is wrapped by every error of this package.
var ErrInvalid = errors.New("invalid join code")

const (
	digits       = "0123456789ABCDEFGHJKMNPQRSTVWXYZ" // Crockford's base32
	checkSymbols = digits + "*~$=U"
	codeLength   = 10
)

// Encode returns the ten-character code of an IPv4 address and port: the
// number ip<<16 | port in Crockford's base32, most significant digit first.
func Encode(addr netip.AddrPort) (string, error) {
	checked, err := EncodeChecked(addr)
	if err != nil {
		return "", err
	}
	return checked[:codeLength], nil
}

// EncodeChecked is [Encode] followed by Crockford's check symbol, with which
// [Decode] notices any one wrong character and any swap of two neighbours.
func EncodeChecked(addr netip.AddrPort) (string, error) {
	if err := checkAddr(addr); err != nil {
		return "", err
	}
	if !addr.Addr().Unmap().Is4() {
		return "", invalid("%v is IPv6, which only an invite can hold", addr)
	}
	ip := addr.Addr().As4()
	number := uint64(binary.BigEndian.Uint32(ip[:]))<<16 | uint64(addr.Port())

	var code [codeLength + 1]byte
	code[codeLength] = checkSymbol(number)
	for i := codeLength - 1; i >= 0; i-- {
		code[i] = digits[number%32]
		number /= 32
	}
	return string(code[:]), nil
}

// Decode returns the address in a code, and verifies the check symbol if
// there is one. [Parse] takes invites as well.
func Decode(code string) (netip.AddrPort, error) {
	symbols, err := normalize(code)
	if err != nil {
		return netip.AddrPort{}, err
	}
	return decodeCode(symbols)
}

func decodeCode(symbols string) (netip.AddrPort, error) {
	if n := len(symbols); n != codeLength && n != codeLength+1 {
		return netip.AddrPort{}, invalid("wrong length: a code has %d characters (%d with a check symbol), not %d",
			codeLength, codeLength+1, n)
	}
	if err := checkDigits(symbols[:codeLength]); err != nil {
		return netip.AddrPort{}, err
	}
	if symbols[0] > '7' {
		return netip.AddrPort{}, invalid("the first character must be 0 to 7, not %q", symbols[0])
	}
	var number uint64
	for i := range codeLength {
		number = number*32 + uint64(strings.IndexByte(digits, symbols[i]))
	}
	if len(symbols) > codeLength && symbols[codeLength] != checkSymbol(number) {
		return netip.AddrPort{}, invalid("the check symbol does not match: a character is mistyped")
	}
	var ip [4]byte
	binary.BigEndian.PutUint32(ip[:], uint32(number>>16))
	addr := netip.AddrPortFrom(netip.AddrFrom4(ip), uint16(number))
	if err := checkAddr(addr); err != nil {
		return netip.AddrPort{}, err
	}
	return addr, nil
}

func checkSymbol(number uint64) byte {
	return checkSymbols[number%uint64(len(checkSymbols))]
}

func checkAddr(addr netip.AddrPort) error {
	switch {
	case !addr.IsValid():
		return invalid("no address")
	case addr.Port() == 0:
		return invalid("%v has port 0, which nobody can listen on", addr)
	}
	return nil
}

func checkDigits(symbols string) error {
	for i := range len(symbols) {
		if strings.IndexByte(digits, symbols[i]) < 0 {
			return invalid("character %d is %q, which can only be a check symbol", i+1, symbols[i])
		}
	}
	return nil
}

// normalize undoes what people and chat programs do to a code.
func normalize(text string) (string, error) {
	var symbols strings.Builder
	for _, r := range text {
		if r >= '！' && r <= '～' { // as typed with an East Asian input method
			r += '!' - '！'
		}
		if isDecoration(r) {
			continue
		}
		symbol := r
		if r >= 'a' && r <= 'z' {
			symbol += 'A' - 'a'
		}
		switch symbol {
		case 'O':
			symbol = '0'
		case 'I', 'L':
			symbol = '1'
		}
		if !strings.ContainsRune(checkSymbols, symbol) {
			return "", invalid("character %d is %q, which no code contains", symbols.Len()+1, r)
		}
		symbols.WriteRune(symbol)
	}
	return symbols.String(), nil
}

func isDecoration(r rune) bool {
	return r == '`' || unicode.In(r, unicode.White_Space, unicode.Dash, unicode.Quotation_Mark, unicode.Cf)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
