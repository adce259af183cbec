package testenv

import (
	"os"
	"os/exec"
	"testing"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/scrub/scrub/internal/blob/blobtest"
)

const minioUser, minioPassword, minioBucket = "scrub-test", "scrub-test-password", "scrub"

// MinIOServer is an S3 server with one bucket.
type MinIOServer struct {
	*Process
	Addr string
	// Bucket is the bucket's s3:// location.
	Bucket string

	program, dir string
}

// MinIO starts a server, and sets the test's environment so that the AWS SDK uses it, in child
// processes too. The test cannot be parallel.
func MinIO(t testing.TB) *MinIOServer {
	t.Helper()
	s := &MinIOServer{program: Program(t, "minio"), dir: t.TempDir(), Addr: FreeAddr(t), Bucket: "s3://" + minioBucket}
	for name, value := range blobtest.Env("http://"+s.Addr, minioUser, minioPassword) {
		t.Setenv(name, value)
	}
	s.Restart(t)
	return s
}

// Restart kills the server and starts it again on the same data.
func (s *MinIOServer) Restart(t testing.TB) {
	t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	cmd := exec.Command(s.program, "server", "--address", s.Addr, s.dir)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "MINIO_ROOT_USER="+minioUser, "MINIO_ROOT_PASSWORD="+minioPassword,
		"MINIO_UPDATE=off", "MINIO_BROWSER=off", "MINIO_CALLHOME_ENABLE=off")
	s.Process = Start(t, cmd)
	awaitListener(t, s.Addr)
	cfg, err := config.LoadDefaultConfig(t.Context(), config.WithRetryMaxAttempts(1))
	if err != nil {
		t.Fatal(err)
	}
	client := s3.NewFromConfig(cfg, func(o *s3.Options) { o.UsePathStyle = true })
	Eventually(t, "MinIO's bucket", func() error {
		_, err := client.HeadBucket(t.Context(), &s3.HeadBucketInput{Bucket: new(minioBucket)})
		if err != nil {
			_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new(minioBucket)})
		}
		return err
	})
}
