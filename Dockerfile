FROM python:3.11-slim

WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY service service
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --create-home betaline \
    && install -d -o betaline /store

USER betaline
ENV BETALINE_HOST=0.0.0.0 BETALINE_STORE=/store
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["betaline", "serve"]
