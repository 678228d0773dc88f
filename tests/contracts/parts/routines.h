/* Probes the routines with the prefix P, in both bindings. R is the prefix of a complex type's parts. */
#define OWN(stem) NAME(P, stem, )
#ifdef COMPLEX
#define ONE scalar
#define SYMMETRIC(real, complex) OWN(complex)
#else
#define ONE 1
#define SYMMETRIC(real, complex) OWN(real)
#endif
#define PAIR(name) FORTRAN(name, &n, x, &incx, y, &incy) CBLAS(name, n, x, incx, y, incy)
#define SINGLE(name) FORTRAN(name, &n, x, &step) CBLAS(name, n, x, step)
#define ROTATION(name) FORTRAN(name, &n, x, &incx, y, &incy, scalar, scalar) CBLAS(name, n, x, incx, y, incy, 1, 1)
#define RANK_ONE(name) \
  FORTRAN(name, &m, &n, scalar, x, &incx, y, &incy, a, &lda) CBLAS(name, layout, m, n, ONE, x, incx, y, incy, a, lda)
#define TRIANGULAR(full, band, packed)                                    \
  FORTRAN(OWN(full), "U", &letter, "N", &n, a, &lda, x, &incx, 1, 1, 1)   \
  CBLAS(OWN(full), layout, uplo, trans, CblasNonUnit, n, a, lda, x, incx) \
  FORTRAN(OWN(band), "U", &letter, "N", &n, &ku, a, &lda, x, &incx)       \
  CBLAS(OWN(band), layout, uplo, trans, CblasNonUnit, n, ku, a, lda, x, incx) \
  FORTRAN(OWN(packed), "U", &letter, "N", &n, a, x, &incx)                \
  CBLAS(OWN(packed), layout, uplo, trans, CblasNonUnit, n, a, x, incx)

static void OWN(_routines)(void) {
  element_size = real_size = sizeof(REAL);
#ifdef COMPLEX
  element_size *= 2;
  FORTRAN(OWN(dotu), &n, x, &incx, y, &incy) CBLAS(OWN(dotu_sub), n, x, incx, y, incy, result)
  FORTRAN(OWN(dotc), &n, x, &incx, y, &incy) CBLAS(OWN(dotc_sub), n, x, incx, y, incy, result)
  FORTRAN(NAME(P, R, scal), &n, &(REAL){2}, x, &step) CBLAS(NAME(P, R, scal), n, 2, x, step)
  SINGLE(NAME(R, P, nrm2)) SINGLE(NAME(R, P, asum)) ROTATION(NAME(P, R, rot))
  RANK_ONE(OWN(geru)) RANK_ONE(OWN(gerc))
  FORTRAN(OWN(scal), &n, scalar, x, &step) CBLAS(OWN(scal), n, scalar, x, step)
#else
  PAIR(OWN(dot)) SINGLE(OWN(nrm2)) SINGLE(OWN(asum)) ROTATION(OWN(rot)) RANK_ONE(OWN(ger))
  FORTRAN(OWN(rotm), &n, x, &incx, y, &incy, a) CBLAS(OWN(rotm), n, x, incx, y, incy, a)
  FORTRAN(OWN(scal), &n, &(REAL){2}, x, &step) CBLAS(OWN(scal), n, 2, x, step)
#endif
  PAIR(OWN(copy)) PAIR(OWN(swap)) SINGLE(NAME(i, P, amax))
  FORTRAN(OWN(axpy), &n, scalar, x, &incx, y, &incy) CBLAS(OWN(axpy), n, ONE, x, incx, y, incy)

  FORTRAN(OWN(gemv), &letter, &m, &n, scalar, a, &lda, x, &incx, scalar, y, &incy)
  CBLAS(OWN(gemv), layout, trans, m, n, ONE, a, lda, x, incx, ONE, y, incy)
  FORTRAN(OWN(gbmv), &letter, &m, &n, &(int){2}, &ku, scalar, a, &lda, x, &incx, scalar, y, &incy)
  CBLAS(OWN(gbmv), layout, trans, m, n, 2, ku, ONE, a, lda, x, incx, ONE, y, incy)
  TRIANGULAR(trmv, tbmv, tpmv) TRIANGULAR(trsv, tbsv, tpsv)

  FORTRAN(SYMMETRIC(symv, hemv), "U", &n, scalar, a, &lda, x, &incx, scalar, y, &incy)
  CBLAS(SYMMETRIC(symv, hemv), layout, uplo, n, ONE, a, lda, x, incx, ONE, y, incy)
  FORTRAN(SYMMETRIC(sbmv, hbmv), "U", &n, &kl, scalar, a, &lda, x, &incx, scalar, y, &incy)
  CBLAS(SYMMETRIC(sbmv, hbmv), layout, uplo, n, kl, ONE, a, lda, x, incx, ONE, y, incy)
  FORTRAN(SYMMETRIC(spmv, hpmv), "U", &n, scalar, a, x, &incx, scalar, y, &incy)
  CBLAS(SYMMETRIC(spmv, hpmv), layout, uplo, n, ONE, a, x, incx, ONE, y, incy)
  FORTRAN(SYMMETRIC(syr, her), "U", &n, scalar, x, &incx, a, &lda)
  CBLAS(SYMMETRIC(syr, her), layout, uplo, n, 1, x, incx, a, lda)
  FORTRAN(SYMMETRIC(spr, hpr), "U", &n, scalar, x, &incx, a)
  CBLAS(SYMMETRIC(spr, hpr), layout, uplo, n, 1, x, incx, a)
  FORTRAN(SYMMETRIC(syr2, her2), "U", &n, scalar, x, &incx, y, &incy, a, &lda)
  CBLAS(SYMMETRIC(syr2, her2), layout, uplo, n, ONE, x, incx, y, incy, a, lda)
  FORTRAN(SYMMETRIC(spr2, hpr2), "U", &n, scalar, x, &incx, y, &incy, a)
  CBLAS(SYMMETRIC(spr2, hpr2), layout, uplo, n, ONE, x, incx, y, incy, a)
}
#undef P
#undef R
#undef REAL
#undef ONE
#undef SYMMETRIC
