// Package shopv1 is the generated API of the sample shop.
package shopv1
