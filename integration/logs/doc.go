// Package logs tests replay on logs that real programs wrote and stored: nginx,
// grpc-go and MinIO.
package logs
