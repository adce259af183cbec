package capture

import (
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/scrub/scrub/hostsdk"
)

// secret is planted wherever a secret can be.
const secret = "hunter2hunter2"

// A build is the application with at most one regression.
type build struct {
	pb.UnimplementedTestServiceServer
	regression string
}

// serve starts the build. It speaks HTTP and gRPC, on an address each.
func (b build) serve(t *testing.T, host *hostsdk.Host) (httpAddr, grpcAddr string) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", b.item)
	mux.HandleFunc("POST /login", login)
	site := httptest.NewServer(host.HTTPHandler(mux))
	t.Cleanup(site.Close)

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	server := grpc.NewServer(grpc.UnaryInterceptor(host.UnaryServerInterceptor()), grpc.StreamInterceptor(host.StreamServerInterceptor()))
	pb.RegisterTestServiceServer(server, b)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return site.Listener.Addr().String(), listener.Addr().String()
}

func (b build) item(w http.ResponseWriter, r *http.Request) {
	item := map[string]any{"id": r.PathValue("id"), "price": 5, "tags": []string{"a", "b", "c"}, "served_at": time.Now(), "trace": rand.Text()}
	w.Header().Set("Content-Type", "application/json")
	switch b.regression {
	case "status":
		w.WriteHeader(http.StatusNotFound)
	case "changed":
		item["price"] = 6
	case "missing":
		delete(item, "price")
	case "order":
		item["tags"] = []string{"c", "b", "a"}
	}
	_ = json.NewEncoder(w).Encode(item)
}

func login(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Set-Cookie", "id="+secret)
	w.Header().Set("Location", "/home#access_token="+secret)
	w.Header().Set("Content-Encoding", "gzip")
	z := gzip.NewWriter(w)
	defer z.Close()
	_, _ = io.WriteString(z, `{"user": "ada", "session": {"refreshToken": "`+secret+`"}}`)
}

func (b build) UnaryCall(_ context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	r.ResponseSize++ // Replaying the request as the handler left it would give another answer.
	answer := &pb.SimpleResponse{ServerId: rand.Text(), Username: strings.Repeat("a", int(r.GetResponseSize()))}
	if b.regression == "changed" {
		answer.Username += "!"
	}
	return answer, nil
}

func (b build) FullDuplexCall(stream pb.TestService_FullDuplexCallServer) error {
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(&pb.StreamingOutputCallResponse{Payload: r.GetPayload()}); err != nil {
			return err
		}
	}
}

func send(t *testing.T, method, url, kind, body string, headers ...string) {
	request := must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))
	if kind != "" {
		request.Header.Set("Content-Type", kind)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
}

// The number of requests and of calls in the traffic.
const httpRequests, grpcCalls = 10, 4

// visit sends the traffic. Item 1 and the first unary call repeat.
func visit(t *testing.T, httpAddr, grpcAddr string) {
	site := "http://" + httpAddr
	for _, id := range []string{"1", "1", "1", "2", "3"} {
		send(t, "GET", site+"/items/"+id, "", "")
	}
	send(t, "POST", site+"/login?api_key="+secret, "application/json", `{"user": "ada", "password": "`+secret+`"}`)
	send(t, "POST", site+"/login", "application/x-www-form-urlencoded", "user=ada&card%5Bcvv%5D="+secret)
	send(t, "POST", site+"/login", "application/json", `{"torn": "`+secret)
	send(t, "POST", site+"/login", "text/xml", "<password>"+secret+"</password>")
	send(t, "POST", site+"/login", "", "", "Authorization", "Bearer "+secret, "Referer", "https://shop.test/?token="+secret)

	conn := must(grpc.NewClient(grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer conn.Close()
	client := pb.NewTestServiceClient(conn)
	newer := &pb.SimpleRequest{ResponseSize: 2}
	newer.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 900, protowire.BytesType), secret))
	must(client.UnaryCall(t.Context(), newer))
	must(client.UnaryCall(t.Context(), newer))
	must(client.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "x-api-key", secret), &pb.SimpleRequest{ResponseSize: 3}))
	stream := must(client.FullDuplexCall(t.Context()))
	for _, text := range []string{"one", "two"} {
		must(0, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte(text)}}))
		must(stream.Recv())
	}
	must(0, stream.CloseSend())
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
}
