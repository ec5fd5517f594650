package main

import (
	"bufio"
	"encoding/binary"
	"net"
	"net/netip"
	"strings"
	"sync"
)

type proxyListener struct{ net.Listener }

func (l proxyListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &proxyConn{Conn: conn, in: bufio.NewReader(conn)}, nil
}

// proxyConn takes a header of the PROXY protocol off the start of a connection, if there is one.
type proxyConn struct {
	net.Conn
	in    *bufio.Reader
	start sync.Once
	// client and version are from the header.
	client  string
	version int
}

func (c *proxyConn) Read(p []byte) (int, error) {
	c.start.Do(c.readHeader)
	return c.in.Read(p)
}

// readHeader leaves errors to the next read, which gets them too.
func (c *proxyConn) readHeader() {
	const fixedPart, ipv6 = 16, 2
	start, _ := c.in.Peek(fixedPart)
	switch {
	case len(start) < fixedPart:
	case strings.HasPrefix(string(start), "PROXY TCP"): // PROXY TCP4 CLIENT SERVER CLIENT-PORT SERVER-PORT
		line, _ := c.in.ReadString('\n')
		c.client, c.version = strings.Fields(line)[2], 1
	case strings.HasPrefix(string(start), "\r\n\r\n\x00\r\nQUIT\n"):
		size, addressSize := fixedPart+int(binary.BigEndian.Uint16(start[14:])), net.IPv4len
		if start[13]>>4 == ipv6 {
			addressSize = net.IPv6len
		}
		if header, _ := c.in.Peek(size); len(header) >= fixedPart+addressSize {
			client, _ := netip.AddrFromSlice(header[fixedPart:][:addressSize])
			c.client, c.version = client.String(), 2
		}
		_, _ = c.in.Discard(size)
	}
}
