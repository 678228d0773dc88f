# BLAS level 1 and 2. Each Fortran entry is followed by CBLAS's, which differs only in how the arguments come.
#
# A negative increment walks the same elements backwards. Nothing is looked at where BLAS returns at once or rejects
# an argument. A scalar such as `alpha` is checked where it is passed by reference.
version: 1
contracts:
  - &copy
    function: {scopy_: float, dcopy_: double, ccopy_: float complex, zcopy_: double complex}
    parameters: int *n, x, int *incx, y, int *incy
    reads: {x: &x {count: n, stride: abs(incx)}}
    writes: {y: &y {count: n, stride: abs(incy)}}
  - <<: *copy
    function: {cblas_scopy: float, cblas_dcopy: double, cblas_ccopy: float complex, cblas_zcopy: double complex}
    parameters: n, x, incx, y, incy

  - &swap
    function: {sswap_: float, dswap_: double, cswap_: float complex, zswap_: double complex}
    parameters: int *n, x, int *incx, y, int *incy
    writes: {x: *x, y: *y}
  - <<: *swap
    function: {cblas_sswap: float, cblas_dswap: double, cblas_cswap: float complex, cblas_zswap: double complex}
    parameters: n, x, incx, y, incy

  - &axpy
    function: {saxpy_: float, daxpy_: double, caxpy_: float complex, zaxpy_: double complex}
    parameters: int *n, alpha, x, int *incx, y, int *incy
    reads: {alpha: {}, x: *x}
    writes: {y: *y}
  - <<: *axpy
    function: {cblas_saxpy: float, cblas_daxpy: double, cblas_caxpy: float complex, cblas_zaxpy: double complex}
    parameters: n, alpha, x, incx, y, incy

  - &scal
    function: {sscal_: float, dscal_: double, cscal_: float complex, zscal_: double complex}
    parameters: int *n, alpha, x, int *incx
    if: incx > 0
    reads: {alpha: {}}
    writes: {x: *x}
  - <<: *scal
    function: {cblas_sscal: float, cblas_dscal: double, cblas_cscal: float complex, cblas_zscal: double complex}
    parameters: n, alpha, x, incx

  - &real_scal
    function: {csscal_: float complex, zdscal_: double complex}
    parameters: int *n, alpha, x, int *incx
    if: incx > 0
    writes: {x: *x}
  - <<: *real_scal
    function: {cblas_csscal: float complex, cblas_zdscal: double complex}
    parameters: n, alpha, x, incx

  - &dot
    function: {sdot_: float, ddot_: double, dsdot_: float, cdotu_: float complex, zdotu_: double complex,
               cdotc_: float complex, zdotc_: double complex}
    parameters: int *n, x, int *incx, y, int *incy
    reads: {x: *x, y: *y}
  - <<: *dot
    function: {cblas_sdot: float, cblas_ddot: double, cblas_dsdot: float}
    parameters: n, x, incx, y, incy
  - <<: *dot
    function: {cblas_cdotu_sub: float complex, cblas_zdotu_sub: double complex, cblas_cdotc_sub: float complex,
               cblas_zdotc_sub: double complex}
    parameters: n, x, incx, y, incy, dot
    writes: {dot: {}}

  - &sdsdot
    function: {sdsdot_: float}
    parameters: int *n, alpha, x, int *incx, y, int *incy
    reads: {alpha: {}, x: *x, y: *y}
  - <<: *sdsdot
    function: {cblas_sdsdot: float}
    parameters: n, alpha, x, incx, y, incy

  - &norm
    function: {snrm2_: float, dnrm2_: double, scnrm2_: float complex, dznrm2_: double complex, sasum_: float,
               dasum_: double, scasum_: float complex, dzasum_: double complex, isamax_: float, idamax_: double,
               icamax_: float complex, izamax_: double complex}
    parameters: int *n, x, int *incx
    if: incx > 0
    reads: {x: *x}
  - <<: *norm
    function: {cblas_snrm2: float, cblas_dnrm2: double, cblas_scnrm2: float complex, cblas_dznrm2: double complex,
               cblas_sasum: float, cblas_dasum: double, cblas_scasum: float complex, cblas_dzasum: double complex,
               cblas_isamax: float, cblas_idamax: double, cblas_icamax: float complex, cblas_izamax: double complex}
    parameters: n, x, incx

  - &rot
    function: {srot_: float, drot_: double}
    parameters: int *n, x, int *incx, y, int *incy, c, s
    reads: {c: {}, s: {}}
    writes: {x: *x, y: *y}
  - <<: *rot
    function: {cblas_srot: float, cblas_drot: double}
    parameters: n, x, incx, y, incy, c, s

  - &real_rot
    function: {csrot_: float complex, zdrot_: double complex}
    parameters: int *n, x, int *incx, y, int *incy, c, s
    writes: {x: *x, y: *y}
  - <<: *real_rot
    function: {cblas_csrot: float complex, cblas_zdrot: double complex}
    parameters: n, x, incx, y, incy, c, s

  - &rotm
    function: {srotm_: float, drotm_: double}
    parameters: int *n, x, int *incx, y, int *incy, param
    if: n > 0
    reads: {param: {count: 5}}
    writes: {x: *x, y: *y}
  - <<: *rotm
    function: {cblas_srotm: float, cblas_drotm: double}
    parameters: n, x, incx, y, incy, param

  - &rotg
    function: {srotg_: float, drotg_: double}
    parameters: a, b, c, s
    writes: {a: {}, b: {}, c: {}, s: {}}
  - <<: *rotg
    function: {cblas_srotg: float, cblas_drotg: double}
    parameters: a, b, c, s

  - &complex_rotg
    function: {crotg_: float complex, zrotg_: double complex}
    parameters: a, b, c, s
    reads: {b: {}}
    writes: {a: {}, s: {}}
  - <<: *complex_rotg
    function: {cblas_crotg: float complex, cblas_zrotg: double complex}
    parameters: a, b, c, s

  - &rotmg
    function: {srotmg_: float, drotmg_: double}
    parameters: d1, d2, x1, y1, param
    reads: {y1: {}}
    writes: {d1: {}, d2: {}, x1: {}, param: {count: 5}}
  - <<: *rotmg
    function: {cblas_srotmg: float, cblas_drotmg: double}
    parameters: d1, d2, x1, y1, param

  # A matrix is `lines` columns or rows of `line` elements. In CBLAS 101 is row-major, and 111 and 114 do not transpose.
  - &gemv
    function: {sgemv_: float, dgemv_: double, cgemv_: float complex, zgemv_: double complex}
    parameters: char *trans, int *m, int *n, alpha, a, int *lda, x, int *incx, beta, y, int *incy
    let: &by_columns {lines: n, line: m, plain: "trans == 'N' || trans == 'n'"}
    if: m > 0 && n > 0 && lda >= line && incx && incy
    reads:
      alpha: {}
      beta: {}
      a: &matrix {count: lines, run: line, stride: lda}
      x: &operand {count: "plain ? n : m", stride: abs(incx)}
    writes: {y: &product {count: "plain ? m : n", stride: abs(incy)}}
  - <<: *gemv
    function: {cblas_sgemv: float, cblas_dgemv: double, cblas_cgemv: float complex, cblas_zgemv: double complex}
    parameters: layout, trans, m, n, alpha, a, lda, x, incx, beta, y, incy
    let: &by_layout
      lines: "layout == 101 ? m : n"
      line: "layout == 101 ? n : m"
      plain: trans == 111 || trans == 114

  - &gbmv
    function: {sgbmv_: float, dgbmv_: double, cgbmv_: float complex, zgbmv_: double complex}
    parameters: char *trans, int *m, int *n, int *kl, int *ku, alpha, a, int *lda, x, int *incx, beta, y, int *incy
    let: *by_columns
    if: m > 0 && n > 0 && kl >= 0 && ku >= 0 && lda > kl + ku && incx && incy
    reads: {alpha: {}, beta: {}, a: {count: lines, run: kl + ku + 1, stride: lda}, x: *operand}
    writes: {y: *product}
  - <<: *gbmv
    function: {cblas_sgbmv: float, cblas_dgbmv: double, cblas_cgbmv: float complex, cblas_zgbmv: double complex}
    parameters: layout, trans, m, n, kl, ku, alpha, a, lda, x, incx, beta, y, incy
    let: *by_layout

  - &ger
    function: {sger_: float, dger_: double, cgeru_: float complex, zgeru_: double complex, cgerc_: float complex,
               zgerc_: double complex}
    parameters: int *m, int *n, alpha, x, int *incx, y, int *incy, a, int *lda
    let: {lines: n, line: m}
    if: m > 0 && n > 0 && lda >= line && incx && incy
    reads: {alpha: {}, x: {count: m, stride: abs(incx)}, y: *y}
    writes: {a: *matrix}
  - <<: *ger
    function: {cblas_sger: float, cblas_dger: double, cblas_cgeru: float complex, cblas_zgeru: double complex,
               cblas_cgerc: float complex, cblas_zgerc: double complex}
    parameters: layout, m, n, alpha, x, incx, y, incy, a, lda
    let: {lines: "layout == 101 ? m : n", line: "layout == 101 ? n : m"}

  - &symv
    function: {ssymv_: float, dsymv_: double, chemv_: float complex, zhemv_: double complex}
    parameters: char *uplo, int *n, alpha, a, int *lda, x, int *incx, beta, y, int *incy
    if: n > 0 && lda >= n && incx && incy
    reads: {alpha: {}, beta: {}, a: &square {count: n, run: n, stride: lda}, x: *x}
    writes: {y: *y}
  - <<: *symv
    function: {cblas_ssymv: float, cblas_dsymv: double, cblas_chemv: float complex, cblas_zhemv: double complex}
    parameters: layout, uplo, n, alpha, a, lda, x, incx, beta, y, incy

  - &sbmv
    function: {ssbmv_: float, dsbmv_: double, chbmv_: float complex, zhbmv_: double complex}
    parameters: char *uplo, int *n, int *k, alpha, a, int *lda, x, int *incx, beta, y, int *incy
    if: n > 0 && k >= 0 && lda > k && incx && incy
    reads: {alpha: {}, beta: {}, a: &band {count: n, run: k + 1, stride: lda}, x: *x}
    writes: {y: *y}
  - <<: *sbmv
    function: {cblas_ssbmv: float, cblas_dsbmv: double, cblas_chbmv: float complex, cblas_zhbmv: double complex}
    parameters: layout, uplo, n, k, alpha, a, lda, x, incx, beta, y, incy

  - &spmv
    function: {sspmv_: float, dspmv_: double, chpmv_: float complex, zhpmv_: double complex}
    parameters: char *uplo, int *n, alpha, ap, x, int *incx, beta, y, int *incy
    if: n > 0 && incx && incy
    reads: {alpha: {}, beta: {}, ap: &packed {count: n * (n + 1) / 2}, x: *x}
    writes: {y: *y}
  - <<: *spmv
    function: {cblas_sspmv: float, cblas_dspmv: double, cblas_chpmv: float complex, cblas_zhpmv: double complex}
    parameters: layout, uplo, n, alpha, ap, x, incx, beta, y, incy

  - &trmv
    function: {strmv_: float, dtrmv_: double, ctrmv_: float complex, ztrmv_: double complex, strsv_: float,
               dtrsv_: double, ctrsv_: float complex, ztrsv_: double complex}
    parameters: char *uplo, char *trans, char *diag, int *n, a, int *lda, x, int *incx
    if: lda >= n && incx
    reads: {a: *square}
    writes: {x: *x}
  - <<: *trmv
    function: {cblas_strmv: float, cblas_dtrmv: double, cblas_ctrmv: float complex, cblas_ztrmv: double complex,
               cblas_strsv: float, cblas_dtrsv: double, cblas_ctrsv: float complex, cblas_ztrsv: double complex}
    parameters: layout, uplo, trans, diag, n, a, lda, x, incx

  - &tbmv
    function: {stbmv_: float, dtbmv_: double, ctbmv_: float complex, ztbmv_: double complex, stbsv_: float,
               dtbsv_: double, ctbsv_: float complex, ztbsv_: double complex}
    parameters: char *uplo, char *trans, char *diag, int *n, int *k, a, int *lda, x, int *incx
    if: k >= 0 && lda > k && incx
    reads: {a: *band}
    writes: {x: *x}
  - <<: *tbmv
    function: {cblas_stbmv: float, cblas_dtbmv: double, cblas_ctbmv: float complex, cblas_ztbmv: double complex,
               cblas_stbsv: float, cblas_dtbsv: double, cblas_ctbsv: float complex, cblas_ztbsv: double complex}
    parameters: layout, uplo, trans, diag, n, k, a, lda, x, incx

  - &tpmv
    function: {stpmv_: float, dtpmv_: double, ctpmv_: float complex, ztpmv_: double complex, stpsv_: float,
               dtpsv_: double, ctpsv_: float complex, ztpsv_: double complex}
    parameters: char *uplo, char *trans, char *diag, int *n, ap, x, int *incx
    if: n > 0 && incx
    reads: {ap: *packed}
    writes: {x: *x}
  - <<: *tpmv
    function: {cblas_stpmv: float, cblas_dtpmv: double, cblas_ctpmv: float complex, cblas_ztpmv: double complex,
               cblas_stpsv: float, cblas_dtpsv: double, cblas_ctpsv: float complex, cblas_ztpsv: double complex}
    parameters: layout, uplo, trans, diag, n, ap, x, incx

  - &syr
    function: {ssyr_: float, dsyr_: double}
    parameters: char *uplo, int *n, alpha, x, int *incx, a, int *lda
    if: n > 0 && lda >= n && incx
    reads: {alpha: {}, x: *x}
    writes: {a: *square}
  - <<: *syr
    function: {cblas_ssyr: float, cblas_dsyr: double}
    parameters: layout, uplo, n, alpha, x, incx, a, lda

  - &her
    function: {cher_: float complex, zher_: double complex}
    parameters: char *uplo, int *n, alpha, x, int *incx, a, int *lda
    if: lda >= n && incx
    reads: {x: *x}
    writes: {a: *square}
  - <<: *her
    function: {cblas_cher: float complex, cblas_zher: double complex}
    parameters: layout, uplo, n, alpha, x, incx, a, lda

  - &spr
    function: {sspr_: float, dspr_: double}
    parameters: char *uplo, int *n, alpha, x, int *incx, ap
    if: n > 0 && incx
    reads: {alpha: {}, x: *x}
    writes: {ap: *packed}
  - <<: *spr
    function: {cblas_sspr: float, cblas_dspr: double}
    parameters: layout, uplo, n, alpha, x, incx, ap

  - &hpr
    function: {chpr_: float complex, zhpr_: double complex}
    parameters: char *uplo, int *n, alpha, x, int *incx, ap
    if: n > 0 && incx
    reads: {x: *x}
    writes: {ap: *packed}
  - <<: *hpr
    function: {cblas_chpr: float complex, cblas_zhpr: double complex}
    parameters: layout, uplo, n, alpha, x, incx, ap

  - &syr2
    function: {ssyr2_: float, dsyr2_: double, cher2_: float complex, zher2_: double complex}
    parameters: char *uplo, int *n, alpha, x, int *incx, y, int *incy, a, int *lda
    if: n > 0 && lda >= n && incx && incy
    reads: {alpha: {}, x: *x, y: *y}
    writes: {a: *square}
  - <<: *syr2
    function: {cblas_ssyr2: float, cblas_dsyr2: double, cblas_cher2: float complex, cblas_zher2: double complex}
    parameters: layout, uplo, n, alpha, x, incx, y, incy, a, lda

  - &spr2
    function: {sspr2_: float, dspr2_: double, chpr2_: float complex, zhpr2_: double complex}
    parameters: char *uplo, int *n, alpha, x, int *incx, y, int *incy, ap
    if: n > 0 && incx && incy
    reads: {alpha: {}, x: *x, y: *y}
    writes: {ap: *packed}
  - <<: *spr2
    function: {cblas_sspr2: float, cblas_dspr2: double, cblas_chpr2: float complex, cblas_zhpr2: double complex}
    parameters: layout, uplo, n, alpha, x, incx, y, incy, ap
