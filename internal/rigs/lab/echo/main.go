// Command echo is the application behind the lab's balancers:
//
//	echo NAME PORT...
//	echo --fetch URL CERTIFICATE
//
// It answers HTTP and UDP, in both address families, with one line of JSON that describes the request.
// A connection may begin with a header of the PROXY protocol. Without ports it only waits, as a Pod's sandbox does.
// It ends at SIGTERM, once it has answered the requests that are under way.
//
// With --fetch it is a client instead, which fails unless the URL answers with 200. It trusts only the given PEM text.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// answer has the fields of lab.Answer.
type answer struct {
	Server, Client                              string
	Port                                        uint16
	ForwardedFor, ForwardedProto, ForwardedPort string
	ProxyFor                                    string
	ProxyVersion                                int
}

func main() {
	if len(os.Args) == 4 && os.Args[1] == "--fetch" {
		if err := fetch(os.Args[2], os.Args[3]); err != nil {
			log.Fatal(err)
		}
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	server := &http.Server{Handler: http.HandlerFunc(answerHTTP), ReadHeaderTimeout: time.Hour,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }}
	for _, port := range os.Args[min(2, len(os.Args)):] {
		tcp, err := net.Listen("tcp", ":"+port)
		if err != nil {
			log.Panic(err)
		}
		udp, err := net.ListenPacket("udp", ":"+port)
		if err != nil {
			log.Panic(err)
		}
		go func() { log.Print(server.Serve(proxyListener{tcp})) }()
		go answerUDP(udp)
	}
	fmt.Println("ready")
	<-ctx.Done()
	limited, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(limited) // Whatever is still open ends with the process.
}

type connKey struct{}

func describe(local, remote net.Addr) answer {
	return answer{
		Server: os.Args[1],
		Client: netip.MustParseAddrPort(remote.String()).Addr().Unmap().String(),
		Port:   netip.MustParseAddrPort(local.String()).Port(),
	}
}

func answerHTTP(w http.ResponseWriter, r *http.Request) {
	conn := r.Context().Value(connKey{}).(*proxyConn)
	a := describe(conn.LocalAddr(), conn.RemoteAddr())
	a.ProxyFor, a.ProxyVersion = conn.client, conn.version
	a.ForwardedFor, a.ForwardedProto, a.ForwardedPort = r.Header.Get("X-Forwarded-For"), r.Header.Get("X-Forwarded-Proto"), r.Header.Get("X-Forwarded-Port")
	_ = json.NewEncoder(w).Encode(a) // The client has gone.
}

func answerUDP(conn net.PacketConn) {
	for {
		_, from, err := conn.ReadFrom(make([]byte, 512))
		if err != nil {
			log.Panic(err)
		}
		reply, _ := json.Marshal(describe(conn.LocalAddr(), from)) // Strings and numbers always encode.
		_, _ = conn.WriteTo(append(reply, '\n'), from)             // The client has gone.
	}
}
