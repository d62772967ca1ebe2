FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
# The cluster profile builds with [postgres,s3,dask].
ARG EXTRAS=""
RUN python -m venv /opt/betaline && /opt/betaline/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}"

FROM python:3.11-slim
COPY --from=build /opt/betaline /opt/betaline
RUN useradd --uid 1000 betaline && install -d -o betaline /app/models
USER 1000
WORKDIR /app
# Beyond loopback the server starts only with BETALINE_API_KEYS or BETALINE_ALLOW_NO_AUTH.
ENV PATH=/opt/betaline/bin:$PATH BETALINE_HOST=0.0.0.0 HOME=/tmp
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-m", "betaline.health_check"]
CMD ["betaline", "serve"]
