package blob

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// putTimeout ends an upload to a server that has stopped reading.
const putTimeout = 10 * time.Minute

type s3Store struct {
	mu      sync.Mutex
	clients map[string]*s3.Client // by bucket, each set to the bucket's region
}

func splitS3(loc string) (bucket, key string) {
	bucket, key, _ = strings.Cut(loc[len("s3://"):], "/")
	return bucket, key
}

// client returns the bucket's client, moved to region unless that is empty.
func (s *s3Store) client(ctx context.Context, bucket, region string) (*s3.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.clients[bucket]; c != nil && region == "" {
		return c, nil
	}
	cfg, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(region), config.WithDefaultRegion("us-east-1"), config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
			t.ResponseHeaderTimeout = stallTimeout
			t.MaxIdleConnsPerHost = 64
		})))
	if err != nil {
		return nil, fmt.Errorf("loading AWS settings: %w", err)
	}
	if s.clients == nil {
		s.clients = map[string]*s3.Client{}
	}
	s.clients[bucket] = s3.NewFromConfig(cfg, func(o *s3.Options) {
		// Servers other than AWS's rarely have a DNS name for each bucket.
		o.UsePathStyle = o.BaseEndpoint != nil
	})
	return s.clients[bucket], nil
}

// do runs one request, again in the bucket's own region if S3 names another.
func (s *s3Store) do(ctx context.Context, bucket string, request func(*s3.Client) error) error {
	if bucket == "" {
		return errors.New("no bucket named: write s3://bucket/prefix")
	}
	c, err := s.client(ctx, bucket, "")
	if err != nil {
		return err
	}
	err = request(c)
	if re, ok := errors.AsType[*awshttp.ResponseError](err); ok && re.Response != nil && re.Response.Response != nil {
		if region := re.Response.Header.Get("X-Amz-Bucket-Region"); region != "" && region != c.Options().Region {
			if c, err = s.client(ctx, bucket, region); err == nil {
				err = request(c)
			}
		}
	}
	return explainS3(err)
}

// explainS3 trades the SDK's account of a refusal for its cause.
func explainS3(err error) error {
	api, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	switch api.ErrorCode() {
	case "NoSuchKey", "NotFound":
		return fs.ErrNotExist
	case "PreconditionFailed":
		return errChanged
	}
	return fmt.Errorf("S3 answered %s: %s", api.ErrorCode(), api.ErrorMessage())
}

func (s *s3Store) open(ctx context.Context, loc string) (*File, error) {
	bucket, key := splitS3(loc)
	f := File{Size: -1}
	var etag *string
	r, err := openResumer(ctx, loc, func(ctx context.Context, offset int64) (body io.ReadCloser, err error) {
		in := &s3.GetObjectInput{Bucket: &bucket, Key: &key}
		if offset > 0 {
			in.Range, in.IfMatch = new(fmt.Sprintf("bytes=%d-", offset)), etag
		}
		err = s.do(ctx, bucket, func(c *s3.Client) error {
			out, err := c.GetObject(ctx, in, func(o *s3.Options) {
				if offset > 0 { // some servers send the whole object's checksum with a part of it
					o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
				}
			})
			if err != nil {
				return err
			}
			if body = out.Body; offset == 0 && out.ContentLength != nil {
				f.Size, etag = *out.ContentLength, out.ETag
			}
			return nil
		})
		return body, err
	})
	if err != nil {
		return nil, err
	}
	f.ReadCloser = r
	return &f, nil
}

func (s *s3Store) stat(ctx context.Context, loc string) (Entry, error) {
	bucket, key := splitS3(loc)
	cause := fs.ErrNotExist
	if key != "" && !strings.HasSuffix(key, "/") {
		var out *s3.HeadObjectOutput
		cause = s.do(ctx, bucket, func(c *s3.Client) (err error) {
			out, err = c.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &bucket, Key: &key})
			return err
		})
		if cause == nil {
			return Entry{Location: loc, Size: aws.ToInt64(out.ContentLength)}, nil
		}
	}
	found := key == ""
	if err := s.list(ctx, loc, "", func(Entry) bool { found = true; return false }); err != nil {
		return Entry{}, err
	}
	if !found {
		return Entry{}, fmt.Errorf("%s: %w", loc, cause)
	}
	return Entry{Location: loc, Size: -1, Dir: true}, nil
}

func (s *s3Store) list(ctx context.Context, dir, prefix string, yield func(Entry) bool) error {
	bucket, key := splitS3(dir)
	if key != "" && !strings.HasSuffix(key, "/") {
		key += "/"
	}
	in := &s3.ListObjectsV2Input{Bucket: &bucket, Prefix: new(key + prefix), Delimiter: new("/")}
	for {
		var page *s3.ListObjectsV2Output
		if err := s.do(ctx, bucket, func(c *s3.Client) (err error) {
			page, err = c.ListObjectsV2(ctx, in)
			return err
		}); err != nil {
			return fmt.Errorf("listing %s: %w", dir, err)
		}
		for _, e := range pageEntries(bucket, page) {
			if !yield(e) {
				return nil
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		if in.ContinuationToken = page.NextContinuationToken; in.ContinuationToken == nil {
			return fmt.Errorf("listing %s: the server cut the list short and gave no way to go on", dir)
		}
	}
}

func pageEntries(bucket string, page *s3.ListObjectsV2Output) []Entry {
	base := "s3://" + bucket + "/"
	var entries []Entry
	for _, o := range page.Contents {
		if key := aws.ToString(o.Key); !strings.HasSuffix(key, "/") { // else a console's folder marker
			entries = append(entries, Entry{Location: base + key, Size: aws.ToInt64(o.Size)})
		}
	}
	for _, p := range page.CommonPrefixes {
		entries = append(entries, Entry{Location: base + aws.ToString(p.Prefix), Size: -1, Dir: true})
	}
	return entries
}

func (s *s3Store) put(ctx context.Context, loc string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, putTimeout)
	defer cancel()
	bucket, key := splitS3(loc)
	if err := s.do(ctx, bucket, func(c *s3.Client) error {
		_, err := c.PutObject(ctx, &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: bytes.NewReader(data)})
		return err
	}); err != nil {
		return fmt.Errorf("writing %s: %w", loc, err)
	}
	return nil
}
