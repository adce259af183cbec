package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

var httpClient = sync.OnceValue(func() *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		ForceAttemptHTTP2:     true,
		TLSHandshakeTimeout:   stallTimeout,
		ResponseHeaderTimeout: stallTimeout,
		IdleConnTimeout:       stallTimeout,
		DisableCompression:    true, // offsets must count stored bytes
	}}
})

func openURL(ctx context.Context, loc string) (*File, error) {
	var f File
	var version string
	r, err := openResumer(ctx, Display(loc), func(ctx context.Context, offset int64) (io.ReadCloser, error) {
		if offset > 0 && version == "" {
			return nil, errors.New("the connection broke, and the server gave no ETag or Last-Modified to resume by")
		}
		resp, err := get(ctx, loc, offset)
		if err != nil {
			return nil, err
		}
		if offset == 0 {
			f.Size, f.Header, version = resp.ContentLength, resp.Header, versionOf(resp.Header)
		} else if err := seekResponse(resp, offset, version); err != nil {
			resp.Body.Close()
			return nil, err
		}
		return resp.Body, nil
	})
	if err != nil {
		return nil, err
	}
	f.ReadCloser = r
	return &f, nil
}

func versionOf(h http.Header) string {
	if tag := h.Get("ETag"); strings.HasPrefix(tag, `"`) { // a weak tag does not vouch for bytes
		return tag
	}
	return h.Get("Last-Modified")
}

// seekResponse leaves resp's body at offset, whether or not the server does ranges.
func seekResponse(resp *http.Response, offset int64, version string) error {
	if versionOf(resp.Header) != version {
		return errChanged
	}
	if resp.StatusCode != http.StatusPartialContent {
		_, err := io.CopyN(io.Discard, resp.Body, offset)
		return err
	}
	if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", offset)) {
		return fmt.Errorf("the server sent the wrong range, %q", got)
	}
	return nil
}

// get returns a successful response, trying again after faults that may pass.
func get(ctx context.Context, loc string, offset int64) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, loc, nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	for attempt := 1; ; attempt++ {
		resp, err := httpClient().Do(req)
		if err == nil {
			code := resp.StatusCode
			if code < http.StatusMultipleChoices {
				return resp, nil
			}
			resp.Body.Close()
			err = fmt.Errorf("the server answered %d %s", code, http.StatusText(code))
			if code == http.StatusNotFound {
				return nil, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
			}
			if code < http.StatusInternalServerError && code != http.StatusTooManyRequests {
				return nil, err
			}
		}
		if attempt == maxAttempts || pause(ctx, attempt) != nil {
			return nil, withoutURL(err)
		}
	}
}

// withoutURL strips the URL, which may hold secrets, from an error of net/http.
func withoutURL(err error) error {
	if ue, ok := errors.AsType[*url.Error](err); ok {
		return ue.Err
	}
	return err
}
